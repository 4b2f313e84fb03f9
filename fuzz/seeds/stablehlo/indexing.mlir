func.func @main(%x: tensor<5x3xf32>, %i: tensor<2x1xi32>, %n: tensor<i32>) -> (tensor<5x3xf32>, tensor<8x2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %rows = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 3>}> : (tensor<5x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>
  %sum = "stablehlo.scatter"(%x, %i, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<5x3xf32>, tensor<2x1xi32>, tensor<2x3xf32>) -> tensor<5x3xf32>
  %part = stablehlo.dynamic_slice %sum, %n, %n, sizes = [4, 3] : (tensor<5x3xf32>, tensor<i32>, tensor<i32>) -> tensor<4x3xf32>
  %padded = stablehlo.pad %part, %zero, low = [1, -1], high = [0, 0], interior = [1, 0] : (tensor<4x3xf32>, tensor<f32>) -> tensor<8x2xf32>
  return %sum, %padded : tensor<5x3xf32>, tensor<8x2xf32>
}
