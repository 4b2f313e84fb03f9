func.func @main() -> tensor<2xf32> {
  %t = stablehlo.create_token : !stablehlo.token
  %in:2 = "stablehlo.infeed"(%t) <{infeed_config = "in"}> : (!stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)
  %u = "stablehlo.outfeed"(%in#0, %in#1) <{outfeed_config = "out"}> : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  %v = "stablehlo.send"(%in#0, %u) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}> : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  %got:2 = "stablehlo.recv"(%v) <{channel_handle = #stablehlo.channel_handle<handle = 2, type = 1>}> : (!stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)
  return %got#0 : tensor<2xf32>
}
