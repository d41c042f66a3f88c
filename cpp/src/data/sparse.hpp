// Products with a sparse X that cost in proportion to its stored values.
#pragma once

#include <optional>
#include <vector>

#include "data/design.hpp"

namespace rmtfast {

// Runs body(row, entry) over the stored entries of a sparse X.
template <class Body>
void for_each_entry(const Data& X, Body body) {
  std::vector<Source::Entry> entries;
  for (Index i = 0; i < X.rows(); ++i) {
    entries.clear();
    X.source().append_entries(i, entries);
    for (const Source::Entry& entry : entries) body(i, entry);
  }
}

// A = S − dcᵀ, for a sparse S, the rows' scales d and the centre c.
//
// A column that is mostly zeros is left uncentred in S: its zeros put the spread about c_j at no
// less than |c_j|/√2, so the term of rank one cancels no digits. The others are centred in S.
class SparseDesign {
 public:
  // Beyond this share of stored values, BLAS on dense panels is about as fast.
  static constexpr double kDensest = 0.1;

  // Nothing, unless A's X is sparse enough to gain. `remainder` is what A's centre lacks of a Mean.
  static std::optional<SparseDesign> of(const Design& A, const Vector& remainder = {},
                                        double densest = kDensest);

  // lower(AᵀA) and lower(AAᵀ).
  Matrix column_gram() const;
  Matrix row_gram() const;
  // The diagonal of AᵀA.
  Vector column_squares() const;

  // out = B·A(first : first + out.cols(), :)ᵀ, with B and `out` column-major. For a rotation B of
  // the features, its columns are the rotated samples.
  void map_rows(MatrixRef B, Index first, View<double> out) const;
  // AB and AᵀB.
  Matrix multiply(MatrixRef B) const;
  Matrix multiply_transposed(MatrixRef B) const;
  // Spares each of many products with Aᵀ a transposition.
  void keep_columns();

  // Line i has values[k] at places[k] < width, for starts[i] ≤ k < starts[i + 1].
  struct Lines {
    Index width = 0;
    std::vector<Index> starts{0}, places = {};
    std::vector<double> values = {};
    Index count() const { return starts.size() - 1; }
  };
  // S, d and c.
  const Lines& rows() const { return rows_; }
  const Vector& scales() const { return scales_; }
  const Vector& centre() const { return centre_; }

 private:
  Lines rows_;
  std::optional<Lines> columns_;
  Vector scales_, centre_;
};

}  // namespace rmtfast
