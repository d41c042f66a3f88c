// Calls to the BLAS table by scalar type, with arguments given as values.
#pragma once

#include <utility>

#include "linalg/blas_table.hpp"

namespace rmtfast::linalg {

// Fortran takes everything by address: this holds the value for the length of the call.
template <class T>
struct ByAddress {
  T value;
  operator T*() { return &value; }
};
inline ByAddress<int> by_address(Index size) { return {blas_int(size)}; }
inline ByAddress<int> by_address(int size) { return {size}; }
inline ByAddress<char> by_address(char flag) { return {flag}; }
inline ByAddress<float> by_address(float x) { return {x}; }
inline ByAddress<double> by_address(double x) { return {x}; }
inline ByAddress<Complex> by_address(Complex x) { return {x}; }
template <class T>
T* by_address(const T* pointer) {
  return const_cast<T*>(pointer);
}

template <class Routine, std::size_t... flag, class... Arguments>
void call_with_lengths(Routine* routine, std::index_sequence<flag...>, Arguments... arguments) {
  routine(by_address(arguments)..., (void(flag), fortran::L{1})...);
}

// Adds the hidden length of each flag, which is one character.
template <class Routine, class... Arguments>
void call(Routine* routine, Arguments... arguments) {
  constexpr std::size_t flags = (std::size_t{std::is_same_v<Arguments, char>} + ...);
  call_with_lengths(routine, std::make_index_sequence<flags>(), arguments...);
}

// The float, double or Complex member of a family of routines.
template <class T, class S, class D, class Z = std::nullptr_t>
auto pick([[maybe_unused]] S single, [[maybe_unused]] D real, [[maybe_unused]] Z complex = {}) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else if constexpr (std::is_same_v<T, double>) {
    return real;
  } else {
    return complex;
  }
}

// Whether BLAS can take the view as a column-major matrix, and its leading dimension if so.
template <class T>
bool column_major(View<T> A) {
  return (A.rowStride() == 1 || A.rows() <= 1) && (A.colStride() >= A.rows() || A.cols() <= 1);
}
template <class T>
Index leading(View<T> A) {
  return std::max<Index>(1, A.cols() <= 1 ? A.rows() : A.colStride());
}

}  // namespace rmtfast::linalg
