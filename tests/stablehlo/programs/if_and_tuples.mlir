// `if` with captures, tuples through a call, and tokens.
func.func @main(%x: tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<4x6xf32>, tensor<i32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %twos = stablehlo.constant dense<2.0> : tensor<4x6xf32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 1] : (tensor<4x6xf32>, tensor<f32>) -> tensor<f32>
  %positive = stablehlo.compare GT, %sum, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %start = stablehlo.constant dense<0> : tensor<i32>
  %token = stablehlo.after_all : !stablehlo.token
  %steps, %value = stablehlo.while(%step = %start, %state = %x) : tensor<i32>, tensor<4x6xf32>
  cond {
    %limit = stablehlo.get_dimension_size %x, dim = 0 : (tensor<4x6xf32>) -> tensor<i32>
    %more = stablehlo.compare LT, %step, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %pair = stablehlo.tuple %step, %state : tuple<tensor<i32>, tensor<4x6xf32>>
    %next = func.call @advance(%pair, %x) : (tuple<tensor<i32>, tensor<4x6xf32>>, tensor<4x6xf32>) -> tuple<tensor<i32>, tensor<4x6xf32>>
    %first = stablehlo.get_tuple_element %next[0] : (tuple<tensor<i32>, tensor<4x6xf32>>) -> tensor<i32>
    %second = stablehlo.get_tuple_element %next[1] : (tuple<tensor<i32>, tensor<4x6xf32>>) -> tensor<4x6xf32>
    stablehlo.return %first, %second : tensor<i32>, tensor<4x6xf32>
  }
  %chosen:2 = "stablehlo.if"(%positive) ({
    %doubled = stablehlo.multiply %value, %twos : tensor<4x6xf32>
    stablehlo.return %doubled, %x : tensor<4x6xf32>, tensor<4x6xf32>
  }, {
    stablehlo.return %twos, %value : tensor<4x6xf32>, tensor<4x6xf32>
  }) : (tensor<i1>) -> (tensor<4x6xf32>, tensor<4x6xf32>)
  return %chosen#0, %chosen#1, %steps : tensor<4x6xf32>, tensor<4x6xf32>, tensor<i32>
}

func.func private @advance(%state: tuple<tensor<i32>, tensor<4x6xf32>>, %x: tensor<4x6xf32>) -> tuple<tensor<i32>, tensor<4x6xf32>> {
  %step = stablehlo.get_tuple_element %state[0] : (tuple<tensor<i32>, tensor<4x6xf32>>) -> tensor<i32>
  %value = stablehlo.get_tuple_element %state[1] : (tuple<tensor<i32>, tensor<4x6xf32>>) -> tensor<4x6xf32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %next = stablehlo.add %step, %one : tensor<i32>
  %odd = stablehlo.and %step, %one : tensor<i32>
  %is_odd = stablehlo.convert %odd : (tensor<i32>) -> tensor<i1>
  %changed = "stablehlo.if"(%is_odd) ({
    %product = stablehlo.multiply %value, %x : tensor<4x6xf32>
    stablehlo.return %product : tensor<4x6xf32>
  }, {
    %cosine = stablehlo.cosine %value : tensor<4x6xf32>
    stablehlo.return %cosine : tensor<4x6xf32>
  }) : (tensor<i1>) -> tensor<4x6xf32>
  %result = stablehlo.tuple %next, %changed : tuple<tensor<i32>, tensor<4x6xf32>>
  return %result : tuple<tensor<i32>, tensor<4x6xf32>>
}
