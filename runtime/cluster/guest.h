#pragma once

#include <condition_variable>
#include <thread>

#include "runtime/cluster/reception.h"
#include "runtime/net/tcp_transport.h"
#include "runtime/report/nodes/probe.h"

namespace troupe {

/// A shard or worker's side of the Reception. It calls on a thread of its own, so that it keeps its
/// index while the node loads its data.
class Guest {
 public:
  /// What it last heard.
  struct View {
    std::optional<Failure> refusal;  ///< This node can never join.
    std::string state;               ///< Empty until there is an answer.
    std::string last_words;
    int exit_status = 0;
    Time heard_at{};
    HostPort coordinator;
    std::optional<int> index;
    std::optional<Reception::Opening> opening;
    int neighbours = 1;  ///< Nodes of its role on the same cores, with itself.
    int gpu_index = -1;  ///< Among the workers on this host that use a GPU.
  };
  /// Called for as long as there is no answer. Nothing while it is not known.
  using FindCoordinator = std::function<std::optional<HostPort>()>;

  /// An index below 0 asks for any.
  Guest(const TcpTransport& transport, const Job& job, NodeName name,
        FindCoordinator find_coordinator);

  View view() const;
  /// Has the job end, for this reason, when the guest leaves.
  void complain(const std::string& complaint);

 private:
  void visit(const std::stop_token& stop);
  std::string question(const Probe& probe, bool is_leaving);
  void hear(const std::string& text);

  const TcpTransport& transport_;
  const Job& job_;
  NodeName name_;
  FindCoordinator find_coordinator_;
  uint64_t life_;
  mutable std::mutex mutex_;
  std::condition_variable_any never_;
  View view_;
  std::string complaint_;
  bool are_facts_wanted_ = true;
  Time probed_at_{};
  std::jthread thread_;
};

/// Parses an answer of the Reception. Throws InputError if it is none, or of another protocol.
nlohmann::json read_answer(const std::string& text, const HostPort& coordinator);

/// Throws InputError, naming the first setting that differs.
void require_agreement(const Identity& coordinators, const Identity& own);

}  // namespace troupe
