// Data-parallel training under mpirun. It needs MPI's header and library, which `sinter::distributed` brings,
// and nlohmann/json.
#pragma once

#include <sinter/distributed/checkpoint.hpp>
#include <sinter/distributed/collectives.hpp>
#include <sinter/distributed/session.hpp>
#include <sinter/distributed/sharded_embedding.hpp>
#include <sinter/distributed/training.hpp>
