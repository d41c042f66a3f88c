#include "data/row_set.hpp"

#include <algorithm>

#include "data/source.hpp"

namespace rmtfast::sample {
namespace {

// Row i is row `row_of[i]` of `parts[part_of[i]]`.
struct Origins {
  std::vector<Data> parts;
  std::vector<Index> part_of, row_of;
};

class RowSet : public SourceOf<RowSet> {
 public:
  RowSet(Layout layout, Origins origins) : SourceOf(layout), origins_(std::move(origins)) {}
  const Origins& origins() const { return origins_; }

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    std::vector<Index> run;
    for (Index first = 0; first < out.rows(); first += run.size()) {
      const Index part = origins_.part_of[rows[first]];
      run.clear();
      for (Index i = first; i < out.rows() && origins_.part_of[rows[i]] == part; ++i) {
        run.push_back(origins_.row_of[rows[i]]);
      }
      origins_.parts[part].source().read({0, run.data()}, col, out.middleRows(first, run.size()));
    }
  }

  // Parts with offsets of their own have no common sparse form.
  bool is_sparse() const override {
    return std::all_of(origins_.parts.begin(), origins_.parts.end(), [&](const Data& part) {
      return part.is_sparse() &&
             (origins_.parts.size() == 1 || part.source().offsets().size() == 0);
    });
  }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    origins_.parts[origins_.part_of[row]].source().append_entries(origins_.row_of[row], out);
  }
  Vector offsets() const override {
    return origins_.parts.empty() ? Vector() : origins_.parts[0].source().offsets();
  }

 private:
  Origins origins_;
};

// Appends rows of X, holding on to only those parts that they come from.
void append(Origins& to, const Data& X, Rows rows, Index count) {
  const auto* set = dynamic_cast<const RowSet*>(&X.source());
  std::vector<Index> place(set ? set->origins().parts.size() : 1, -1);
  for (Index i = 0; i < count; ++i) {
    const Index part = set ? set->origins().part_of[rows[i]] : 0;
    if (place[part] < 0) {
      place[part] = to.parts.size();
      to.parts.push_back(set ? set->origins().parts[part] : X);
    }
    to.part_of.push_back(place[part]);
    to.row_of.push_back(set ? set->origins().row_of[rows[i]] : rows[i]);
  }
}

Data as_data(Origins origins, Source::Layout layout) {
  layout.rows = origins.row_of.size();
  layout.single_precision = std::all_of(origins.parts.begin(), origins.parts.end(),
                                        [](const Data& part) { return part.single_precision(); });
  return Data(std::make_shared<RowSet>(layout, std::move(origins)));
}

}  // namespace

Data keep_rows(const Data& X, const IndexVector& rows) {
  Origins origins;
  append(origins, X, {0, rows.data()}, rows.size());
  return as_data(std::move(origins), X.source().layout());
}

Data stack_rows(const Data& top, const Data& bottom) {
  Origins origins;
  append(origins, top, {}, top.rows());
  append(origins, bottom, {}, bottom.rows());
  return as_data(std::move(origins), top.source().layout());
}

IndexVector complement(const IndexVector& rows, Index n) {
  IndexVector rest(n - rows.size());
  for (Index i = 0, next = 0; i < n; ++i) {
    if (next < rows.size() && rows[next] == i) {
      ++next;
    } else {
      rest[i - next] = i;
    }
  }
  return rest;
}

}  // namespace rmtfast::sample
