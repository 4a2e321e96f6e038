#include "kernels/threads/fork.hpp"

#include <pthread.h>

namespace isonnx::kernels {
namespace {

constinit std::uint32_t forks = 0;
constinit std::mutex list_of_mutexes;
constinit ForkSafeMutex* newest_mutex = nullptr;

}  // namespace

const int ForkSafeMutex::handlers_ = pthread_atfork(lock_all, unlock_all, [] {
  ++forks;
  unlock_all();
});

std::uint32_t fork_count() { return forks; }

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(list_of_mutexes);
  older_ = newest_mutex;
  if (older_) older_->newer_ = this;
  newest_mutex = this;
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(list_of_mutexes);
  if (older_) older_->newer_ = newer_;
  (newer_ ? newer_->older_ : newest_mutex) = older_;
}

void ForkSafeMutex::lock_all() {
  list_of_mutexes.lock();
  for (ForkSafeMutex* each = newest_mutex; each; each = each->older_) each->lock();
}

void ForkSafeMutex::unlock_all() {
  for (ForkSafeMutex* each = newest_mutex; each; each = each->older_) each->unlock();
  list_of_mutexes.unlock();
}

}  // namespace isonnx::kernels
