#pragma once

namespace isonnx::kernels {

/// Has a plain thread call `job(argument)`, once one is free. The threads belong to the process and serve all its
/// sessions; another is started only while there are fewer than `most_workers`.
void enqueue_for_plain_worker(void (*job)(void*), void* argument, int most_workers);

}  // namespace isonnx::kernels
