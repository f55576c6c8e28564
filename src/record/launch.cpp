#include "record/launch.h"

#include <array>

#include <unistd.h>
#include "base/text.h"

namespace joulemark::detail::inline record_folder {
namespace {

std::string variable(const char* name) { return environment(name).value_or("").substr(0, 256); }

int number_in(const char* name) { return number_after(variable(name), "").value_or(0); }

std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    // torchrun's default id is "none".
    if (std::string id = variable(name); !id.empty() && id != "none") return id;
  }
  return "";
}

}  // namespace

Launch Launch::current() {
  const std::string mpi_job = first_set({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"});
  // Schedulers come first, because their ids survive a requeue.
  Launch launch{.job = first_set({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}),
                .step = text("{}.{}.{}", variable("SLURM_RESTART_COUNT"), variable("SLURM_STEP_ID"),
                             mpi_job)};
  if (launch.job.empty())
    launch.job = mpi_job.empty() ? first_set({"TORCHELASTIC_RUN_ID"}) : mpi_job;
  // Under mpirun, the Slurm step differs between the first host and the others.
  if (environment("OMPI_COMM_WORLD_RANK")) launch.step = mpi_job;
  launch.step += "." + variable("TORCHELASTIC_RESTART_COUNT");

  // Slurm writes "8(x2),4" for three hosts.
  const std::string here = first_set({"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                      "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"});
  launch.ranks_here =
      std::max(number_after(here.substr(0, here.find_first_of("(,")), "").value_or(1), 1);

  const std::string restarts =
      text("{}.{}", number_in("SLURM_RESTART_COUNT"), number_in("TORCHELASTIC_RESTART_COUNT"));
  // The innermost launcher comes first. A batch script is rank 0, but of no step.
  constexpr std::array<std::pair<const char*, const char*>, 5> launchers{
      {{"RANK", "WORLD_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
       {"PMIX_RANK", "PMIX_SIZE"}}};
  for (const auto& [rank_name, size_name] : launchers) {
    const auto rank = number_after(variable(rank_name), "");
    if (!rank) continue;
    launch.rank = rank;
    launch.ranks = number_after(variable(size_name), "");
    if (launch.ranks <= rank) launch.ranks.reset();
    if (launch.job.empty() && launch.ranks) {
      launch.job = text("{} ranks at {}:{}", *launch.ranks, variable("MASTER_ADDR"),
                        variable("MASTER_PORT"));
      launch.seat = {restarts, "", std::to_string(*rank)};
    }
    break;
  }

  // A scheduler's id covers all that runs in one allocation, which may be several experiments.
  const std::string ranks = text("{}.{}", number_in("SLURM_PROCID"), launch.rank.value_or(0));
  if (!variable("SLURM_JOB_ID").empty()) {
    const bool of_mpirun = environment("OMPI_COMM_WORLD_RANK").has_value();
    launch.seat = {restarts, of_mpirun ? "" : std::to_string(number_in("SLURM_STEP_ID")), ranks};
  } else if (!first_set({"PBS_JOBID", "LSB_JOBID"}).empty()) {
    // These do not count requeues, but each start of a job's script is a new session.
    launch.seat = {restarts, "", text("{}.{}.{}", ranks, host_name(), getsid(0))};
  }
  return launch;
}

}  // namespace joulemark::detail::inline record_folder
