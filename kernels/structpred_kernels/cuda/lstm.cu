// One block for each sequence and direction. Steps are rows of the arrays [steps, 2, ...].
struct Walk {
  Index direction, length, start, stride;

  HELPER Walk(const Recurrence& lstm) {
    int sequence = lstm.longest_first[blockIdx.x / 2];
    Index begin = lstm.offsets[sequence], end = lstm.offsets[sequence + 1];
    direction = blockIdx.x % 2, length = end - begin;
    start = 2 * (direction ? end - 1 : begin) + direction, stride = direction ? -2 : 2;
  }

  HELPER Index row(Index time) const { return start + time * stride; }
};

KERNEL lstm_forward(Recurrence lstm, const float* recurrent) {
  const Walk walk(lstm);
  const Index h = lstm.units;
  recurrent += walk.direction * h * 4 * h;
  for (Index time = 0; time < walk.length; time++) {
    const Index row = walk.row(time), before = walk.row(time - 1);
    float* gates = lstm.gates + row * 4 * h;
    for (int j = threadIdx.x; j < 4 * h; j += THREADS) {
      float fed = time ? column_product(lstm.outputs + before * h, recurrent + j, h, 4 * h) : 0.0f;
      gates[j] = squash(gates[j] + fed, j < 3 * h ? 0.5f : 1.0f);
    }
    __syncthreads();
    for (int d = threadIdx.x; d < h; d += THREADS) {
      float kept = time ? gates[h + d] * lstm.cells[before * h + d] : 0.0f;
      float cell = lstm.cells[row * h + d] = kept + gates[d] * gates[3 * h + d];
      lstm.outputs[row * h + d] = gates[2 * h + d] * fast_tanh(cell);
    }
    __syncthreads();
  }
}

KERNEL lstm_backward(Recurrence lstm, const float* transposed, const float* d_outputs,
                     float* d_gates) {
  extern __shared__ float d_cells[];
  const Walk walk(lstm);
  const Index h = lstm.units;
  transposed += walk.direction * 4 * h * h;
  for (Index time = walk.length - 1; time >= 0; time--) {
    const Index row = walk.row(time);
    const bool is_last = time == walk.length - 1;
    const float* gates = lstm.gates + row * 4 * h;
    float* out = d_gates + row * 4 * h;
    for (int d = threadIdx.x; d < h; d += THREADS) {
      float input_gate = gates[d], forget_gate = gates[h + d], output_gate = gates[2 * h + d];
      float candidate = gates[3 * h + d], squashed = fast_tanh(lstm.cells[row * h + d]);
      float before = time ? lstm.cells[walk.row(time - 1) * h + d] : 0.0f;
      float d_state = d_outputs[row * h + d];
      if (!is_last)
        d_state += column_product(d_gates + walk.row(time + 1) * 4 * h, transposed + d, 4 * h, h);
      float d_cell = (is_last ? 0.0f : d_cells[d]) + d_state * output_gate * slope(squashed, 1.0f);
      out[d] = d_cell * candidate * slope(input_gate, 0.5f);
      out[h + d] = d_cell * before * slope(forget_gate, 0.5f);
      out[2 * h + d] = d_state * squashed * slope(output_gate, 0.5f);
      out[3 * h + d] = d_cell * input_gate * slope(candidate, 1.0f);
      d_cells[d] = d_cell * forget_gate;
    }
    __syncthreads();
  }
}
