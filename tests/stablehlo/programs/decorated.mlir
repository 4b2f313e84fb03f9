// Locations, attributes that do not matter, a composite, and both forms mixed.
#file = loc("model.py":12:4 to :30)
#frame = loc("forward"(#file))
#layer = loc("jit(f)/layer"(callsite(#frame at #file)))
module @decorated attributes {mhlo.num_partitions = 1 : i32, example.note = "a } in a \"string\""} {
  func.func public @main(%x: tensor<4x6xf32> {mhlo.layout_mode = "default"} loc("x")) -> (tensor<4x6xf32> {jax.result_info = "result[0]"}, tensor<4x2xf32>, tensor<4xi32>) {
    %0 = stablehlo.composite "example.twice" %x {decomposition = @twice, version = 1 : i32} : (tensor<4x6xf32>) -> tensor<4x6xf32> loc(#layer)
    %1 = stablehlo.custom_call @Sharding(%0) {mhlo.sharding = "{replicated}"} : (tensor<4x6xf32>) -> tensor<4x6xf32> loc(unknown)
    %2 = "stablehlo.sort"(%1) <{dimension = 1 : i64, is_stable = true}> ({
    ^bb0(%a: tensor<f32> loc("sort:"(#file)), %b: tensor<f32> loc(unknown)):
      %less = stablehlo.compare  LT, %a, %b,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1> loc(#layer)
    }) : (tensor<4x6xf32>) -> tensor<4x6xf32> loc(fused<"tag">[#layer, #file])
    %3 = stablehlo.slice %2 [0:4, 1:6:3] : (tensor<4x6xf32>) -> tensor<4x2xf32> loc(#late)
    %4 = stablehlo.iota dim = 1 : tensor<4x6xi32>
    %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %first = stablehlo.constant dense<"0x00000000"> : tensor<i32>
    %5:2 = stablehlo.reduce(%x init: %lowest), (%4 init: %first) across dimensions = [1] : (tensor<4x6xf32>, tensor<4x6xi32>, tensor<f32>, tensor<i32>) -> (tensor<4xf32>, tensor<4xi32>)
     reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>)  {
      %more = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %value = stablehlo.select %more, %a, %b : tensor<i1>, tensor<f32>
      %index = stablehlo.select %more, %i, %j : tensor<i1>, tensor<i32>
      stablehlo.return %value, %index : tensor<f32>, tensor<i32>
    }
    return %2, %3, %5#1 : tensor<4x6xf32>, tensor<4x2xf32>, tensor<4xi32> loc(#file)
  } loc(#file)
  "func.func"() <{function_type = (tensor<4x6xf32>) -> tensor<4x6xf32>, sym_name = "twice", sym_visibility = "private"}> ({
  ^bb0(%x: tensor<4x6xf32>):
    %0 = "stablehlo.add"(%x, %x) : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x6xf32> loc("add:"(#layer))
    "func.return"(%0) : (tensor<4x6xf32>) -> ()
  }) : () -> ()
} loc(#file)
#late = loc("jit(f)/slice"(#frame))
