#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// Caravan's whole public interface. Within `v1` it only grows, so programs keep compiling: members
// are added at the end, with defaults. It prints nothing and sets no signal handler.

namespace caravan {
inline namespace v1 {

/// The one exception of this library. Its message says what is wrong and what to do.
class Failure : public std::runtime_error {
 public:
  enum class Kind {
    bad_input,     ///< A file, an option or a request.
    does_not_fit,  ///< The nodes have too little memory.
    node_lost,     ///< A node is unreachable or refused us, or the rest cannot do without it.
    busy,          ///< 256 requests are waiting already.
    internal,
  };

  Failure(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

struct ModelOptions {
  /// `automatic` may leave nodes out; the other two use all.
  enum class Split { automatic, tensor, pipeline };

  /// Standing workers, as "HOST" or "HOST:PORT", in addition to this machine.
  std::vector<std::string> workers{};
  /// Holds their key. If empty: `CARAVAN_KEY`, or the file that `caravan key` made.
  std::string key_file{};
  /// Nodes on this machine, 1 to 64. Each beyond the first is a fork of this process, so open such
  /// a model before starting threads or filling memory.
  uint32_t local_nodes = 1;
  Split split = Split::automatic;

  uint32_t threads = 0;       ///< For each local node; 0 shares the cores among them.
  uint64_t memory_bytes = 0;  ///< For the local nodes together; 0 is what is free.
  uint32_t context = 0;       ///< In tokens; 0 is the least of the model's, 8,192 and what fits.
  uint32_t parallel = 1;      ///< Requests that run at once, 1 to 256. Others wait their turn.
  std::string quantize = "none";  ///< For float weights: "q4_0", "q4_k_m", "q8_0" and so on.
  /// Remembers the weights' hashes, so that a later start need not read what workers already hold.
  std::string cache_folder{};
};

struct ChatMessage {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

struct Request {
  /// Set one of these two: a text to continue, or a conversation for the model's chat template.
  std::string prompt{};
  std::vector<ChatMessage> messages{};

  uint32_t max_tokens = UINT32_MAX;
  float temperature = 0.8F;          ///< 0 is greedy.
  std::optional<uint64_t> seed{};    ///< The same one gives the same reply, on any nodes.
  std::vector<std::string> stops{};  ///< The reply ends just before the first of these.
  /// Any other sampler setting, under its name in the server's API: {"top_k", "20"}.
  std::map<std::string, std::string> sampling{};
};

struct Reply {
  enum class Finish {
    stop,    ///< The model ended it, or one of `Request::stops` did.
    length,  ///< At `max_tokens`, or the context is full.
    cancelled,
  };

  std::string text;
  Finish finish = Finish::stop;
  uint32_t prompt_tokens = 0;
  uint32_t cached_tokens = 0;  ///< Of the prompt's, those that an earlier request had computed.
  uint32_t new_tokens = 0;
};

struct NodeWeights {
  std::string name;
  uint64_t weight_bytes = 0;  ///< 0 if the plan leaves the node out.
};

/// A model that is loaded on its nodes, which are free again once this is destroyed. If a node is
/// lost and the rest can hold the model, replies pause and then go on unchanged.
class Model {
 public:
  /// `name` is a file, a folder, or "owner/repo[:TYPE]" on Hugging Face. Blocks until the model is
  /// downloaded, planned and loaded.
  explicit Model(const std::string& name, const ModelOptions& options = {});
  /// A model that was moved from may only be assigned to or destroyed.
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  /// No call of `generate` may be under way.
  ~Model();

  /// Blocks until the reply has ended. Any number of threads may call it at once.
  ///
  /// `on_text` gets the reply piece by piece, as valid UTF-8, on the caller's thread. It may take
  /// its time, and what it throws ends the request and passes through. Once a stop is requested of
  /// `cancel` it is not called again, and the Reply has the text up to there.
  ///
  /// After a Failure the model is still usable, if its nodes are.
  Reply generate(const Request& request,
                 const std::function<void(std::string_view text)>& on_text = {},
                 const std::stop_token& cancel = {});

  /// The most tokens in a prompt and its reply together.
  uint32_t context() const;
  /// Who holds the weights now, this process first.
  std::vector<NodeWeights> nodes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace v1
}  // namespace caravan
