// A map over two types, which uses a constant from outside and calls a function.
func.func @main(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %columns = stablehlo.iota dim = 1 : tensor<4x6xi32>
  %mapped = "stablehlo.map"(%x, %columns) ({
  ^bb0(%element: tensor<f32>, %column: tensor<i32>):
    %weight = stablehlo.convert %column : (tensor<i32>) -> tensor<f32>
    %product = func.call @weigh(%element, %weight) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %result = stablehlo.maximum %product, %half : tensor<f32>
    stablehlo.return %result : tensor<f32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<4x6xf32>, tensor<4x6xi32>) -> tensor<4x6xf32>
  return %mapped : tensor<4x6xf32>
}

func.func private @weigh(%element: tensor<f32>, %weight: tensor<f32>) -> tensor<f32> {
  %power = stablehlo.exponential %element : tensor<f32>
  %product = stablehlo.multiply %power, %weight : tensor<f32>
  return %product : tensor<f32>
}
