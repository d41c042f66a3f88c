// The matrix types of the public API, and the report that every solver returns.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <complex>
#include <cstddef>
#include <ostream>
#include <string>
#include <type_traits>
#include <vector>

#ifndef RMTFAST_API
#if defined(__GNUC__)
#define RMTFAST_API __attribute__((visibility("default")))
#else
#define RMTFAST_API
#endif
#endif

// Hides a type that would take the visibility of the public class around it.
#if defined(__GNUC__)
#define RMTFAST_INTERNAL __attribute__((visibility("hidden")))
#else
#define RMTFAST_INTERNAL
#endif

namespace rmtfast {

using Index = Eigen::Index;
using Complex = std::complex<double>;

static_assert(std::is_same_v<Index, std::ptrdiff_t>, "rmtfast needs Eigen's default index type");

// DontAlign matrices use plain malloc under any compiler flags, so the library and a consumer
// built for other vector instructions can free each other's. They convert to and from MatrixXd.
template <class T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign>;
template <class T>
using VectorOf = Eigen::Matrix<T, Eigen::Dynamic, 1, Eigen::DontAlign>;

using Matrix = MatrixOf<double>;
using Vector = VectorOf<double>;
using IndexVector = VectorOf<Index>;

// A matrix in someone else's memory: an Eigen::Ref whose storage order is a run-time value.
// Any Eigen matrix, vector, Map, Ref, block or transpose converts to it without a copy. Like
// std::string_view it owns nothing, so one made from a temporary serves only as an argument.
template <class T>
class View {
  using Scalar = std::remove_const_t<T>;
  using Plain = std::conditional_t<std::is_const_v<T>, const MatrixOf<Scalar>, MatrixOf<Scalar>>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

 public:
  View() = default;
  // Entry (i, j) is data[i * row_stride + j * col_stride].
  View(T* data, Index rows, Index cols, Index row_stride, Index col_stride)
      : data_(data), rows_(rows), cols_(cols), row_stride_(row_stride), col_stride_(col_stride) {}
  template <
      class M, class = decltype(std::declval<M&>().rowStride()),
      class = std::enable_if_t<std::is_convertible_v<decltype(std::declval<M&>().data()), T*>>>
  View(M&& m) : View(m.data(), m.rows(), m.cols(), m.rowStride(), m.colStride()) {}

  T* data() const { return data_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index size() const { return rows_ * cols_; }
  Index rowStride() const { return row_stride_; }
  Index colStride() const { return col_stride_; }
  T& operator()(Index i, Index j) const { return data_[i * row_stride_ + j * col_stride_]; }

  View transpose() const { return {data_, cols_, rows_, col_stride_, row_stride_}; }
  View block(Index i, Index j, Index rows, Index cols) const {
    return {data_ + i * row_stride_ + j * col_stride_, rows, cols, row_stride_, col_stride_};
  }
  View middleRows(Index first, Index count) const { return block(first, 0, count, cols_); }
  View middleCols(Index first, Index count) const { return block(0, first, rows_, count); }

  // The same memory as an Eigen expression.
  Eigen::Map<Plain, Eigen::Unaligned, Strides> eigen() const {
    return {data_, rows_, cols_, Strides(col_stride_, row_stride_)};
  }

 private:
  T* data_ = nullptr;
  Index rows_ = 0, cols_ = 0, row_stride_ = 1, col_stride_ = 1;
};

using MatrixRef = View<const double>;
using VectorRef = Eigen::Ref<const Vector, 0, Eigen::InnerStride<>>;

// A reason to doubt a result that was computed. Branch on `code`: `text` is for people.
struct Warning {
  enum class Code {
    rounding,        // Rounding may show in the result, at `z` and below.
    grid_edge,       // The best z is at an end of the grid, and the loss still falls there.
    lone_rows,       // Some rows take their whole class with them when they are held out.
    centred_rows,    // Centring beforehand lets a fit recover the rows that it lacks.
    approximation,   // An approximation, such as one Newton step for a refit, is strained.
    not_converged,   // A search stopped short.
    out_of_reach,    // The data cannot answer for this size or coverage.
    dependent_rows,  // Rows that were taken for independent seem not to be.
    wild_rows,       // A few rows outweigh all the others.
    ambiguous        // The problem has several answers, or its input several readings.
  };
  Code code;
  double z;  // NaN if it holds at every z.
  std::string text;

  Warning(Code code, std::string text) : Warning(code, std::nan(""), std::move(text)) {}
  Warning(Code code, double z, std::string text) : code(code), z(z), text(std::move(text)) {}
  operator const std::string&() const { return text; }
};
inline std::ostream& operator<<(std::ostream& out, const Warning& warning) {
  return out << warning.text;
}

struct Report {
  bool converged = true;
  Index iterations = 0;
  double residual = 0;
  // Why the solver stopped short, with the value reached beside the tolerance.
  std::string message;
  std::vector<Warning> warnings;
};

}  // namespace rmtfast
