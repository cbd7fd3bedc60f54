#include "cli/ranks.h"

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "offered/core/fail.h"

#ifdef GRILLE_MPI
#include <mpi.h>
#endif

namespace grille::cli {
namespace {

#ifdef GRILLE_MPI
/// An error in MPI ends the whole job, which is its default.
class MpiRanks : public train::Ranks {
 public:
  MpiRanks() {
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);  // the exchange shares its cores with the backward pass
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED) fail("train: this MPI takes no calls from a second thread.");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  ~MpiRanks() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void sum(std::span<float> values) override { sum_as(values, MPI_FLOAT); }
  void sum(std::span<double> values) override { sum_as(values, MPI_DOUBLE); }
  void broadcast(std::span<std::byte> bytes) override {
    in_parts(bytes, [](void* part, int count) { MPI_Bcast(part, count, MPI_BYTE, 0, MPI_COMM_WORLD); });
  }

 private:
  // MPI counts in 32 bits, and takes scratch memory as large as a message.
  template <class T, class Call>
  static void in_parts(std::span<T> values, Call call) {
    constexpr size_t most = size_t{1} << 22;
    for (size_t first = 0; first < values.size(); first += most)
      call(&values[first], static_cast<int>(std::min(most, values.size() - first)));
  }

  template <class T>
  static void sum_as(std::span<T> values, MPI_Datatype type) {
    in_parts(values, [&](void* part, int count) {
      MPI_Allreduce(MPI_IN_PLACE, part, count, type, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  int rank_ = 0;
  int size_ = 1;
};
#endif

}  // namespace

std::unique_ptr<train::Ranks> join_ranks() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (!is_set("OMPI_COMM_WORLD_SIZE") && !is_set("PMIX_RANK") && !is_set("PMI_SIZE")) return nullptr;
#ifdef GRILLE_MPI
  return std::make_unique<MpiRanks>();
#else
  // Slurm starts even a single task through PMI.
  if (!is_set("OMPI_COMM_WORLD_SIZE") && is_set("SLURM_STEP_NUM_TASKS") &&
      std::string_view(std::getenv("SLURM_STEP_NUM_TASKS")) == "1")
    return nullptr;
  fail(
      "this grille was built without MPI, as the wheels are, so each rank would train alone. Run it without "
      "mpirun, or install libopenmpi-dev and build grille from source.");
#endif
}

}  // namespace grille::cli
