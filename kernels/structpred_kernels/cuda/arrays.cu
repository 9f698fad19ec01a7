KERNEL add_rows(float* out, const int* targets, const float* x, const int* sources,
                const float* scales, Index count, Index width, Index out_rows, Index x_rows) {
  for (Index i = thread_index(); i < count * width; i += thread_total()) {
    const Index row = i / width, d = i % width;
    const Index target = targets ? targets[row] : row, source = sources ? sources[row] : row;
    const float value = 0 <= source && source < x_rows ? x[source * width + d] : not_a_number();
    if (0 <= target && target < out_rows)
      atomicAdd(&out[target * width + d], scales ? scales[row] * value : value);
  }
}

KERNEL adam(float* weights, const float* gradient, float* mean, float* square, AdamStep step,
            Index count) {
  const float tiny = 1e-18f;
  for (Index i = thread_index(); i < count; i += thread_total()) {
    float g = gradient[i] * step.gradient_scale + tiny;
    mean[i] = step.mean_decay * mean[i] + (1.0f - step.mean_decay) * g;
    square[i] = step.square_decay * square[i] + (1.0f - step.square_decay) * (g * g + tiny);
    weights[i] = step.shrink * weights[i] - step.rate * mean[i] / sqrtf(square[i]);
  }
}
