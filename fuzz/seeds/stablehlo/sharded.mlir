func.func @main(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %a = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}"} : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %b = stablehlo.abs %a {mhlo.sharding = "{devices=[1,2]1,0}"} : tensor<4x6xf32>
  %c = stablehlo.add %a, %b {mhlo.sharding = "{replicated}"} : tensor<4x6xf32>
  return %c : tensor<4x6xf32>
}
