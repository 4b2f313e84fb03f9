// Operations that the reader composes of several primitives.
func.func @main(%x: tensor<4x6xf32>) -> (tensor<1x2x5xf32>, tensor<4x6xf32>, tensor<4x6xi1>, tensor<2x4x6xf32>, tensor<4x4xf32>, tensor<4x6xi1>, tensor<4x6xf32>) {
  %signal = stablehlo.reshape %x : (tensor<4x6xf32>) -> tensor<1x4x6xf32>
  %kernel = stablehlo.reshape %x : (tensor<4x6xf32>) -> tensor<2x4x3xf32>
  %reversed = stablehlo.convolution(%signal, %kernel) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[1, 0]], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x6xf32>, tensor<2x4x3xf32>) -> tensor<1x2x5xf32>
  %low = stablehlo.constant dense<-0.25> : tensor<f32>
  %high = stablehlo.constant dense<0.5> : tensor<f32>
  %clamped = stablehlo.clamp %low, %x, %high : (tensor<f32>, tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<4x6xf32>
  %signed_zeros = stablehlo.multiply %x, %zeros : tensor<4x6xf32>
  %negative = stablehlo.compare LT, %signed_zeros, %zeros, TOTALORDER : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x6xi1>
  %yes = stablehlo.constant dense<true> : tensor<i1>
  %picked = stablehlo.select %yes, %clamped, %x : tensor<i1>, tensor<4x6xf32>
  %stacked = stablehlo.broadcast %picked, sizes = [2] : (tensor<4x6xf32>) -> tensor<2x4x6xf32>
  %narrow = stablehlo.constant dense<[[1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 0, 1], [-1, -2, -3, 3, 2, 1], [9, 0, 0, 0, 0, 9]]> : tensor<4x6xi8>
  %half = stablehlo.convert %narrow : (tensor<4x6xi8>) -> tensor<4x6xf16>
  %mixed = stablehlo.dot_general %x, %half, contracting_dims = [1] x [1] : (tensor<4x6xf32>, tensor<4x6xf16>) -> tensor<4x4xf32>
  %columns = stablehlo.iota dim = 0 : tensor<6xf32>
  %quotients = chlo.broadcast_divide %x, %columns {broadcast_dimensions = array<i64: 1>} : (tensor<4x6xf32>, tensor<6xf32>) -> tensor<4x6xf32>
  %infinite = chlo.is_neg_inf %quotients : tensor<4x6xf32> -> tensor<4x6xi1>
  %threes = "chlo.constant_like"(%x) {value = 3.0 : f32} : (tensor<4x6xf32>) -> tensor<4x6xf32>
  return %reversed, %clamped, %negative, %stacked, %mixed, %infinite, %threes : tensor<1x2x5xf32>, tensor<4x6xf32>, tensor<4x6xi1>, tensor<2x4x6xf32>, tensor<4x4xf32>, tensor<4x6xi1>, tensor<4x6xf32>
}
