// Each kind of attribute that StableHLO 0.9 has, with values that show it if two are mixed up.
func.func @main(%x: tensor<4x6xf32>) -> (tensor<3x7xf32>, tensor<1x2x2xf32>, tensor<4x6xf32>, tensor<3x2xf32>, tensor<4x4xcomplex<f32>>, tensor<4x4xf32>, tensor<4x6xf32>, tensor<10xi1>, tensor<3xi1>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %part = stablehlo.slice %x [1:4:2, 0:6:2] : (tensor<4x6xf32>) -> tensor<2x3xf32>
  %padded = stablehlo.pad %part, %zero, low = [1, -1], high = [0, 3], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x7xf32>

  %image = stablehlo.reshape %x : (tensor<4x6xf32>) -> tensor<4x6x1xf32>
  %kernel = stablehlo.reshape %x : (tensor<4x6xf32>) -> tensor<3x2x4xf32>
  %convolved = stablehlo.convolution(%image, %kernel) dim_numbers = [f, 0, b]x[0, o, i]->[b, 0, f],
    window = {stride = [3], pad = [[2, 1]], rhs_dilate = [2], reverse = [true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<4x6x1xf32>, tensor<3x2x4xf32>) -> tensor<1x2x2xf32>

  %indices = stablehlo.constant dense<[[2], [0], [3]]> : tensor<3x1xi32>
  %rows = "stablehlo.gather"(%x, %indices) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<4x6xf32>, tensor<3x1xi32>) -> tensor<3x2xf32>
  %scattered = "stablehlo.scatter"(%x, %indices, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %difference = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %difference : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<3x1xi32>, tensor<3x2xf32>) -> tensor<4x6xf32>

  %spectrum = stablehlo.fft %x, type = RFFT, length = [6] : (tensor<4x6xf32>) -> tensor<4x4xcomplex<f32>>
  %gram = stablehlo.dot_general %x, %scattered, contracting_dims = [1] x [1] : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x4xf32>
  %solved = "stablehlo.triangular_solve"(%gram, %gram) <{left_side = false, lower = true, transpose_a = #stablehlo<transpose TRANSPOSE>, unit_diagonal = true}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>

  %sorted = "stablehlo.sort"(%x) <{dimension = -1 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %before = stablehlo.compare GT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %before : tensor<i1>
  }) : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %ones = stablehlo.constant dense<1.0> : tensor<4xf32>
  %normal = "stablehlo.batch_norm_inference"(%sorted, %ones, %ones, %ones, %ones) <{epsilon = 0.75 : f32, feature_index = 0 : i64}> : (tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4x6xf32>
  %start = stablehlo.constant dense<-2> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %start, %total = %normal) : tensor<i32>, tensor<4x6xf32>
  cond {
    %end = stablehlo.constant dense<0> : tensor<i32>
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %sum = func.call @"add \22x\22"(%total, %x) : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x6xf32>
    stablehlo.return %next, %sum : tensor<i32>, tensor<4x6xf32>
  }

  %bits = stablehlo.constant dense<[true, false, false, true, true, false, false, false, false, true]> : tensor<10xi1>
  %all = stablehlo.constant dense<true> : tensor<3xi1>
  return %padded, %convolved, %scattered, %rows, %spectrum, %solved, %loop#1, %bits, %all : tensor<3x7xf32>, tensor<1x2x2xf32>, tensor<4x6xf32>, tensor<3x2xf32>, tensor<4x4xcomplex<f32>>, tensor<4x4xf32>, tensor<4x6xf32>, tensor<10xi1>, tensor<3xi1>
}

func.func private @"add \22x\22"(%a: tensor<4x6xf32>, %b: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %sum = stablehlo.add %a, %b : tensor<4x6xf32>
  return %sum : tensor<4x6xf32>
}
