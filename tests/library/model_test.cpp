#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <thread>

#include "caravan/caravan.h"
#include "engine/open_model.h"
#include "formats/gguf/write_gguf.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

using testing::HasSubstr;

constexpr uint32_t tiny_context = 4096;

// Seeded weights, tokens of the letters "a" to "g", and none that ends a reply.
std::string write_letter_model(const ScratchFolder& folder) {
  folder.write("config.json", R"({"model_type": "llama", "vocab_size": 8, "hidden_size": 64,
      "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2,
      "max_position_embeddings": 4096, "bos_token_id": null, "eos_token_id": null})");
  folder.write("tokenizer.json", R"({"added_tokens": [], "decoder": {"type": "ByteLevel"},
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
      "model": {"type": "BPE", "merges": ["a b"],
                "vocab": {"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "f": 5, "g": 6, "ab": 7}}})");
  std::string file;
  const auto append = [&](std::span<const std::byte> bytes) {
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  write_gguf(open_model({.name = folder.path(), .random_weights = true}), {append});
  return folder.write("letters.gguf", file);
}

class Library : public testing::Test {
 protected:
  static Request seeded(uint64_t seed, uint32_t tokens = 40) {
    return {.prompt = "cafe", .max_tokens = tokens, .temperature = 5, .seed = seed};
  }

  template <class Call>
  static std::string failure_of(Failure::Kind kind, const Call& call) {
    try {
      call();
    } catch (const Failure& failure) {
      EXPECT_EQ(failure.kind(), kind) << failure.what();
      return failure.what();
    }
    return "no failure";
  }

  ScratchFolder folder_;
  std::string path_ = write_letter_model(folder_);
};

TEST_F(Library, StreamsOnTheCallersThreadWhatItReturns) {
  Model model(path_, {.threads = 1});
  std::string streamed;
  const Reply reply =
      model.generate(seeded(1), [&, caller = std::this_thread::get_id()](auto text) {
        EXPECT_EQ(std::this_thread::get_id(), caller);
        streamed += text;
      });
  EXPECT_EQ(reply.text, streamed);
  EXPECT_GE(reply.text.size(), 40U);
  EXPECT_EQ(reply.finish, Reply::Finish::length);
  EXPECT_EQ(reply.prompt_tokens, 4U);
  EXPECT_EQ(reply.new_tokens, 40U);
  EXPECT_EQ(model.context(), tiny_context);
}

TEST_F(Library, GivesEachOfManyCallersItsOwnReplyOnEverySplit) {
  std::vector<std::string> expected;
  {
    Model alone(path_, {.threads = 1});
    for (uint64_t seed = 0; seed < 5; ++seed) expected.push_back(alone.generate(seeded(seed)).text);
  }
  EXPECT_NE(expected[0], expected[1]);
  for (const auto split : {ModelOptions::Split::tensor, ModelOptions::Split::pipeline}) {
    Model model(path_, {.local_nodes = 2, .split = split, .threads = 1, .parallel = 3});
    ASSERT_EQ(model.nodes().size(), 2U);
    for (const NodeWeights& node : model.nodes()) EXPECT_GT(node.weight_bytes, 0U) << node.name;
    std::vector<std::future<Reply>> replies;
    for (uint64_t seed = 0; seed < expected.size(); ++seed)
      replies.push_back(
          std::async(std::launch::async, [&, seed] { return model.generate(seeded(seed)); }));
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(replies[i].get().text, expected[i]);
  }
}

TEST_F(Library, ObeysStopsAndSamplersAndReusesAPrefix) {
  Model model(path_, {.threads = 1});
  const std::string whole = model.generate(seeded(2)).text;
  Request request = seeded(2);
  request.stops = {whole.substr(10, 3)};
  const Reply stopped = model.generate(request);
  EXPECT_EQ(stopped.text, whole.substr(0, whole.find(request.stops[0])));
  EXPECT_EQ(stopped.finish, Reply::Finish::stop);

  request = {.prompt = std::string(100, 'c'), .max_tokens = 9, .sampling = {{"regex", "(fed)+"}}};
  EXPECT_EQ(model.generate(request).text, "fedfedfed");
  EXPECT_GE(model.generate(request).cached_tokens, 64U);
}

TEST_F(Library, EndsAReplyWhenCancelledOrWhenTheCallerThrows) {
  Model model(path_, {.threads = 1});
  const std::string whole = model.generate(seeded(3)).text;
  const Request endless = seeded(3, UINT32_MAX);

  std::stop_source cancel;
  int pieces = 0;
  const auto stop_at_third = [&](std::string_view /*text*/) {
    if (++pieces == 3) cancel.request_stop();
  };
  const Reply reply = model.generate(endless, stop_at_third, cancel.get_token());
  EXPECT_EQ(reply.finish, Reply::Finish::cancelled);
  EXPECT_EQ(pieces, 3);
  EXPECT_THAT(whole, testing::StartsWith(reply.text));

  const Reply unborn = model.generate(endless, stop_at_third, cancel.get_token());
  EXPECT_EQ(unborn.finish, Reply::Finish::cancelled);
  EXPECT_EQ(unborn.text, "");

  EXPECT_THROW(model.generate(endless, [](auto /*text*/) { throw std::range_error("enough"); }),
               std::range_error);
  Model moved = std::move(model);
  EXPECT_EQ(moved.generate(seeded(3)).text, whole);
}

TEST_F(Library, SaysWhatIsWrongWithAModelOrItsOptions) {
  const auto opening = [&](Failure::Kind kind, const ModelOptions& options) {
    return failure_of(kind, [&] { const Model model(path_, options); });
  };
  constexpr auto bad = Failure::Kind::bad_input;
  EXPECT_THAT(failure_of(bad, [&] { const Model model(folder_.path_of("none.gguf")); }),
              HasSubstr("cannot find"));
  EXPECT_THAT(opening(bad, {.local_nodes = 0}), HasSubstr("local_nodes is 0, but takes 1 to 64"));
  EXPECT_THAT(opening(bad, {.parallel = 257}), HasSubstr("parallel is 257"));
  EXPECT_THAT(opening(bad, {.quantize = "q9"}), HasSubstr("q9"));
  EXPECT_THAT(opening(bad, {.workers = {"127.0.0.1", "127.0.0.1:9990"}}), HasSubstr("twice"));
  EXPECT_THAT(opening(Failure::Kind::does_not_fit, {.memory_bytes = 1000}), HasSubstr("fit"));
}

TEST_F(Library, SaysWhatIsWrongWithARequestAndGoesOn) {
  Model model(path_, {.threads = 1, .context = 64});
  const auto refusal = [&](const Request& request) {
    return failure_of(Failure::Kind::bad_input, [&] { model.generate(request); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("exactly one"));
  EXPECT_THAT(refusal({.prompt = "a", .messages = {{"user", "a"}}}), HasSubstr("exactly one"));
  EXPECT_THAT(refusal({.messages = {{"user", "a"}}}), HasSubstr("template"));
  EXPECT_THAT(refusal({.prompt = std::string(65, 'c')}), HasSubstr("the context holds 64"));
  EXPECT_THAT(refusal({.prompt = "a", .temperature = NAN}), HasSubstr("temperature"));
  EXPECT_THAT(refusal({.prompt = "a", .sampling = {{"topk", "1"}}}), HasSubstr("topk"));
  EXPECT_THAT(refusal({.prompt = "a", .sampling = {{"top_k", "few"}}}), HasSubstr("few"));
  EXPECT_EQ(model.generate(seeded(4)).new_tokens, 40U);
}

}  // namespace
}  // namespace caravan
