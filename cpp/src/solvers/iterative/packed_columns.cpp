#include "solvers/iterative/packed_columns.hpp"

#include <numeric>
#include <utility>

namespace rmtfast::iterative {

namespace {

// A repeated entry leaves a zero, and adds its value to the first.
SparseDesign::Lines with_distinct_places(SparseDesign::Lines S) {
  std::vector<Index> first(S.width, -1);
  for (Index i = 0; i < S.count(); ++i) {
    for (Index e = S.starts[i]; e < S.starts[i + 1]; ++e) {
      Index& seen = first[S.places[e]];
      if (seen < S.starts[i]) {
        seen = e;
      } else {
        S.values[seen] += std::exchange(S.values[e], 0);
      }
    }
  }
  return S;
}

}  // namespace

// A column that is mostly zeros needs no centre: see SparseDesign.
std::shared_ptr<const PackedColumns> PackedColumns::of(const Design& X, const Vector& penalised,
                                                       bool intercept) {
  const SparseDesign split = *SparseDesign::of(X, {}, HUGE_VAL);
  const SparseDesign::Lines S = with_distinct_places(split.rows());
  IndexVector counts = IndexVector::Zero(S.width);
  for (std::size_t e = 0; e < S.values.size(); ++e) counts[S.places[e]] += S.values[e] != 0;
  if (!counts.any() || !(intercept || split.centre().isZero(0))) return nullptr;
  const auto is_merged = [&](Index j) { return counts[j] == 1 && penalised[j]; };

  const auto packed = std::make_shared<PackedColumns>();
  SparseDesign::Lines& rows = packed->rows;
  packed->centre = X.centre - split.centre();
  packed->places.setConstant(S.width, -1);
  packed->loadings.setOnes(S.width);
  std::vector<Index> order(S.width);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return counts[a] > counts[b]; });
  for (const Index j : order)
    if (counts[j] && !is_merged(j)) packed->places[j] = rows.width++;

  packed->row_squares.setZero(S.count());
  rows.places.reserve(S.places.size());
  rows.values.reserve(S.values.size());
  for (Index i = 0; i < S.count(); ++i) {
    double norm = 0;
    for (Index e = S.starts[i]; e < S.starts[i + 1]; ++e) {
      const Index j = S.places[e];
      if (S.values[e] == 0) continue;
      packed->row_squares[i] += penalised[j] * S.values[e] * S.values[e];
      if (is_merged(j)) {
        norm = std::hypot(norm, S.values[e]);
      } else {
        rows.places.push_back(packed->places[j]);
        rows.values.push_back(S.values[e]);
      }
    }
    if (norm > 0) {
      for (Index e = S.starts[i]; e < S.starts[i + 1]; ++e) {
        if (S.values[e] == 0 || !is_merged(S.places[e])) continue;
        packed->places[S.places[e]] = rows.width;
        packed->loadings[S.places[e]] = S.values[e] / norm;
      }
      rows.places.push_back(rows.width++);
      rows.values.push_back(norm);
    }
    rows.starts.push_back(rows.values.size());
  }
  packed->penalised.resize(rows.width);
  for (Index j = 0; j < S.width; ++j)
    if (packed->places[j] >= 0) packed->penalised[packed->places[j]] = penalised[j];
  return packed;
}

Data PackedColumns::data() const {
  return Data::sparse(rows.count(), rows.width, rows.starts.data(), rows.places.data(),
                      rows.values.data());
}

Index PackedColumns::heavy_row_count() const {
  return std::clamp<Index>(std::sqrt(rows.values.size()) / 8, 1, 512);
}

Matrix PackedColumns::unpacked(const Matrix& coefficients) const {
  const Index p = places.size();
  Matrix result(p + 1, coefficients.cols());
  for (Index c = 0; c < result.cols(); ++c)
    for (Index j = 0; j < p; ++j)
      result(j, c) = places[j] < 0 ? 0 : loadings[j] * coefficients(places[j], c);
  result.row(p) = coefficients.row(rows.width);
  return result;
}

Matrix PackedColumns::packed(const Matrix& coefficients) const {
  const Index p = places.size();
  Matrix result = Matrix::Zero(rows.width + 1, coefficients.cols());
  for (Index c = 0; c < result.cols(); ++c)
    for (Index j = 0; j < p; ++j)
      if (places[j] >= 0) result(places[j], c) += loadings[j] * coefficients(j, c);
  result.row(rows.width) = coefficients.row(p);
  return result;
}

}  // namespace rmtfast::iterative
