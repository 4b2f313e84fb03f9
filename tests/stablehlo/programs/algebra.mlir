// StableHLO's own Cholesky and triangular solve, which JAX replaces with LAPACK on the CPU, and batch norm.
func.func @main(%x: tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>) {
  %turned = stablehlo.transpose %x, dims = [1, 0] : (tensor<4x6xf32>) -> tensor<6x4xf32>
  %gram = stablehlo.dot %x, %turned : (tensor<4x6xf32>, tensor<6x4xf32>) -> tensor<4x4xf32>
  %lower = stablehlo.cholesky %gram, lower = true : tensor<4x4xf32>
  %upper = stablehlo.cholesky %gram : tensor<4x4xf32>
  %first = "stablehlo.triangular_solve"(%lower, %x) {left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>} : (tensor<4x4xf32>, tensor<4x6xf32>) -> tensor<4x6xf32>
  %second = "stablehlo.triangular_solve"(%upper, %x) {left_side = true, lower = false, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>} : (tensor<4x4xf32>, tensor<4x6xf32>) -> tensor<4x6xf32>
  %scale = stablehlo.constant dense<[1.0, 2.0, 0.5, -1.0, 3.0, 1.5]> : tensor<6xf32>
  %offset = stablehlo.iota dim = 0 : tensor<6xf32>
  %normal, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 1.0e-2 : f32, feature_index = 1 : i64} : (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>) -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  %inferred = "stablehlo.batch_norm_inference"(%first, %scale, %offset, %mean, %variance) {epsilon = 0x3F000000 : f32, feature_index = 1 : i64} : (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>, tensor<6xf32>, tensor<6xf32>) -> tensor<4x6xf32>
  %gradients:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %first) {epsilon = 1.0e-2 : f32, feature_index = 1 : i64} : (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>, tensor<6xf32>, tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return %first, %second, %normal, %variance, %inferred, %gradients#0, %gradients#1 : tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>
}
