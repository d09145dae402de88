// Shared ownership with the count inside the object, so that a reference is one word.
#pragma once

#include <sinter/ir/shape.hpp>
#include <sinter/runtime/api/recycling.hpp>
#include <sinter/runtime/api/solo.hpp>

#include <atomic>
#include <cstddef>
#include <utility>

namespace sinter::runtime {

template <class T>
class Ref;
template <class T>
class MadeOnce;

/// The base of what a `Ref` can own. A copy is a new object, with no share in the old one's count.
class Counted : public Recycled {
 public:
  Counted() = default;
  Counted(const Counted& /*other*/) {}
  Counted& operator=(const Counted&) = delete;
  ~Counted() = default;

 private:
  template <class T>
  friend class Ref;

  mutable std::atomic<int> owners_{1};
};

/// What becomes of an object after its last owner, unless its type has an overload.
template <class T>
void dispose(T* object) noexcept {
  delete object;
}

/// Like `std::shared_ptr`, with no weak references.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t /*null*/) {}
  /// Becomes the first owner of what `new` has just made.
  explicit Ref(T* fresh) : object_(fresh) {}
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) share(*object_);
  }
  Ref(Ref&& other) noexcept : object_(other.object_) { other.object_ = nullptr; }

  Ref& operator=(Ref other) noexcept {
    swap(other);
    return *this;
  }

  ~Ref() {
    if (object_ != nullptr) release(object_);
  }

  void swap(Ref& other) noexcept { std::swap(object_, other.object_); }
  void reset() { *this = nullptr; }
  [[nodiscard]] T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

  [[nodiscard]] int use_count() const {
    return object_ == nullptr ? 0 : object_->owners_.load(std::memory_order_acquire);
  }

 private:
  friend class MadeOnce<T>;

  [[gnu::noinline]] static void share(const Counted& object) noexcept { solo.fetch_add(object.owners_, 1); }

  [[gnu::noinline]] static void release(T* object) noexcept {
    // No other thread can add an owner behind the back of the only one.
    if (object->owners_.load(std::memory_order_acquire) == 1 || solo.fetch_add(object->owners_, -1) == 1)
      dispose(object);
  }

  T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

/// Owns an object that is made when it is first asked for. Only there must `T` be complete, so the class that
/// has this member may be one that `T` builds on.
template <class T>
class MadeOnce {
 public:
  MadeOnce() = default;
  MadeOnce(const MadeOnce&) = delete;
  MadeOnce& operator=(const MadeOnce&) = delete;

  ~MadeOnce() {
    if (object_ != nullptr) release_(object_);
  }

  template <class Make>
  Ref<T> get(const Make& make) {
    if (object_ == nullptr) {
      Ref<T> fresh = make();
      object_ = std::exchange(fresh.object_, nullptr);
      release_ = Ref<T>::release;
    }
    Ref<T>::share(*object_);
    return Ref<T>(object_);
  }

 private:
  T* object_ = nullptr;
  void (*release_)(T*) = nullptr;
};

/// A number for each axis: extents or strides, which all the values of one kind share.
class SharedAxes {
 public:
  SharedAxes() = default;
  explicit SharedAxes(const ir::Ints& numbers) : box_(numbers.empty() ? nullptr : new Box(numbers)) {}

  const Shape& operator*() const { return box_ ? box_->numbers : no_axes; }
  bool operator==(const SharedAxes& other) const { return box_ == other.box_ || **this == *other; }

 private:
  struct Box : Counted {
    explicit Box(const ir::Ints& given) { numbers.append(given); }
    Shape numbers;
  };

  static constexpr Shape no_axes{};

  Ref<Box> box_;
};

}  // namespace sinter::runtime
