// How a head is fitted and its rows are held out.
#pragma once

namespace rmtfast {

enum class SolverMethod {
  automatic,  // Direct wherever that is affordable, and iterative beyond. No result says this.
  direct,     // Factorises a Gram matrix, of order min(n, p).
  iterative   // Needs only products of X with a few vectors at a time.
};

}  // namespace rmtfast
