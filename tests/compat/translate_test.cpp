#include <gmock/gmock.h>

#include "compat/fake_surroundings.h"
#include "support/expect_error.h"

namespace caravan::compat {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

const std::string dllama_samplers = "--top-k 0 --min-p 0 --top-p 0.9 --temperature-last false";
const std::string aphrodite_samplers =
    "--temp 1 --top-k 0 --top-p 1 --min-p 0 --repeat-last-n -1 --temperature-last false";

testing::AssertionResult is_refused(const char* line,
                                    std::initializer_list<std::string_view> phrases) {
  return fails_with([&] { translate_line(line); }, phrases);
}

TEST(OwnLines, ComeBackAsTheyAre) {
  for (const std::string line :
       {"-m M -p hi -n 10 -e", "serve -m M --context-shift --swap-space 8 --seed 1", "--help",
        "--version", "run -m M -p --nthreads", "run -m M -p hi --tpyo 3", "run M -p hi", "rnu -m M",
        "-m M -p hi --host H", "-mM -t4 -p=hi", "chat"}) {
    EXPECT_EQ(translated("/usr/bin/caravan " + line), line);
    EXPECT_THAT(translate_line("caravan " + line).notes, IsEmpty()) << line;
  }
  EXPECT_EQ(translated("caravan"), "");
}

TEST(OwnLines, BorrowFlagsWithoutTheirEnginesDefaults) {
  EXPECT_EQ(translated("caravan serve -m M --workers a b"), "serve -m M --workers a --workers b");
  EXPECT_EQ(translated("caravan run -m M -p hi --context-shift -tp 2"),
            "run -m M -p hi --context-shift --tensor-parallel-size 2");
  EXPECT_EQ(translated("caravan bench -m M -ngl 0"), "bench -m M --n-gpu-layers 0");
}

TEST(Devices, EachEnginesGpusBecomeCaravans) {
  for (const auto& [theirs, ours] :
       {std::pair("dllama chat --gpu-index 1", "--device vulkan:1"),
        {"llama-server -dev CUDA0,CUDA1 -ts 3/1", "--device cuda0,cuda1 --shares 3,1"},
        {"llama-server -sm none", "--tensor-parallel-size 1"},
        {"llama-server --list-devices", "--device list"},
        {"mlc_llm chat HF://o/r --device_id 1 --device-name vulkan", "--device vulkan:1"},
        {"aphrodite run M -gmu 0.5 --device cuda", "--gpu-memory-utilization 0.5 --device cuda"},
        {"aphrodite run M --tensor-parallel-size 2 -pp 3",
         "--tensor-parallel-size 6 --split auto"}}) {
    EXPECT_THAT(translated(theirs), HasSubstr(ours));
  }
  EXPECT_EQ(translated("caravan serve -m M --device cuda"), "serve -m M --device cuda");
}

TEST(Links, KeepCaravansOtherCommandsAndHelp) {
  EXPECT_EQ(translated("dllama bench -m M"), "bench -m M");
  EXPECT_EQ(translated("llama-server --lora x --help"), "serve --help");
  EXPECT_EQ(translated("llama-cli --version"), "--version");
}

TEST(Dllama, InferenceCountsThePromptAndRunsOn) {
  const std::string line =
      " inference --model M --nthreads 4 --steps 64 --prompt hi "
      "--workers A:1 B:2 --buffer-float-type q80 --weights-float-type q40";
  const std::string rest =
      " --model M --threads 4 --total-tokens 64 --prompt hi --workers A:1 "
      "--workers B:2 --activations q8";
  EXPECT_EQ(translated("caravan" + line),
            "run --ignore-eos --token-stats stderr " + dllama_samplers + rest);
  EXPECT_EQ(translated("./dllama" + line),
            "run --ignore-eos --token-stats stdout " + dllama_samplers + rest);
  EXPECT_THAT(translate_line("dllama" + line).notes,
              ElementsAre(StartsWith("--weights-float-type has no effect")));
  EXPECT_THAT(translate_line("caravan" + line).notes[0],
              AllOf(HasSubstr("distributed-llama"), HasSubstr(dllama_samplers)));
}

TEST(Dllama, AGivenFlagReplacesItsDefault) {
  EXPECT_EQ(translated("dllama chat --topp 0 --top-k 5"),
            "chat --min-p 0 --temperature-last false --top-p 1 --top-k 5");
}

TEST(Dllama, AWorkerIgnoresTheRootsFlags) {
  EXPECT_EQ(translated("caravan worker --port 9998 --nthreads 4"),
            "worker --port 9998 --threads 4");
  const Translation worker = translate_line("dllama worker --model M");
  EXPECT_THAT(worker.arguments, ElementsAre("worker"));
  EXPECT_THAT(worker.notes, ElementsAre(HasSubstr("`caravan worker` has no use")));
}

TEST(Servers, HaveTheirPortsAndOnlyByNameTheirHosts) {
  EXPECT_THAT(translated("dllama-api --model M"), StartsWith("serve --port 9990 --host 0.0.0.0 "));
  EXPECT_THAT(translated("aphrodite run M"), StartsWith("serve --port 2242 --host 0.0.0.0 "));
  EXPECT_THAT(translated("vllm serve M"), StartsWith("serve --port 8000 --host 0.0.0.0 "));
  EXPECT_EQ(translated("llama-server -m M"), "serve -m M");
  EXPECT_EQ(translated("caravan -m M --port 81 -np 4"), "serve -m M --port 81 --parallel 4");
  EXPECT_EQ(translated("caravan --model M --nthreads 4"),
            "serve --port 9990 " + dllama_samplers + " --model M --threads 4");
  EXPECT_EQ(translated("caravan run M"), "serve --port 2242 " + aphrodite_samplers + " --model M");
}

TEST(LlamaCpp, ItsNameBringsEscapesEchoAndTimings) {
  EXPECT_EQ(translated("llama-cli -m M -p hi --top_k=3"),
            "run --escape --echo --timings -m M -p hi --top-k 3");
  EXPECT_EQ(translated("llama-cli -p hi --no-display-prompt -r a\\n"),
            "run --escape --timings -p hi --stop a\n");
  EXPECT_EQ(translated("llama-cli -f F --no-escape", {{"F", "text\n\n"}}),
            "run --escape --echo --timings --no-escape --prompt text\n");
  EXPECT_EQ(translated("caravan -m M -f F --mlock", {{"F", "text\n"}}), "run -m M -f F");
}

TEST(LlamaCpp, ChoosesBetweenTextAndChat) {
  EXPECT_EQ(translated("llama-cli -m M -sys S"), "chat -m M --system S");
  EXPECT_EQ(translated("llama-cli -sysf F", {{"F", "S\n"}}), "chat --system S");
  EXPECT_EQ(translated("llama-cli -m M -p S -cnv"), "chat -m M --system S");
  EXPECT_EQ(translated("caravan -m M -p Q -sys S -st"), "run -m M -p Q --chat --system S");
  EXPECT_EQ(translated("caravan -m M -p Q -no-cnv --chat-template chatml"), "run -m M -p Q");
  EXPECT_THAT(translated("llama-cli -m M -i -r User: -p Talk"),
              AllOf(StartsWith("chat -m M --chat-template "), HasSubstr("'Talk'"),
                    EndsWith("--stop User:")));
}

TEST(LlamaCpp, RpcServersComeFirstInItsShares) {
  EXPECT_EQ(translated("llama-server -ts 3,1 --rpc a:1,b:2 -sm layer"),
            "serve --split pipeline --workers a:1,b:2 --shares 0,3,1");
  EXPECT_EQ(translated("llama-server --rpc a:1 -ts 3/1/1"), "serve --workers a:1 --shares 2,3");
}

TEST(LlamaCpp, TheCacheTakesTheMoreExactType) {
  EXPECT_EQ(translated("llama-server -ctk q8_0 -ctv q8_0"), "serve --kv-cache-dtype q8");
  EXPECT_EQ(translated("llama-server -ctk q8_0"), "serve --kv-cache-dtype f16");
}

TEST(LlamaCpp, ASwitchMayLackItsValue) {
  EXPECT_EQ(translated("llama-server -fa on -hf o/r:Q8_0 -fa -c 9"), "serve -c 9 --model o/r:Q8_0");
}

TEST(LlamaCpp, TheRpcServerHasItsOwnLetters) {
  EXPECT_EQ(translated("rpc-server -m 2048 -c"),
            "worker --host 127.0.0.1 --port 50052 --memory 2048M");
  EXPECT_EQ(translated("caravan worker -H h -p 5"), "worker --host h --port 5");
}

TEST(Templates, ANameIsSpelledOutUnlessItIsAFile) {
  EXPECT_THAT(translated("caravan serve -m M --chat-template llama3"), HasSubstr("<|eot_id|>"));
  EXPECT_THAT(translated("dllama chat --chat-template deepSeek3"), HasSubstr("<｜User｜>"));
  EXPECT_EQ(translated("llama-server --chat-template llama3", {{"llama3", ""}}),
            "serve --chat-template llama3");
}

TEST(Mlc, LooksForAnIdInItsOrder) {
  FakeFiles files;
  for (const std::string folder :
       {"dist/prebuilt/mlc-chat-V-q4f16_0", "dist/prebuilt/V-q4f16_0", "dist/V-q4f16_0/params"}) {
    files[folder + "/mlc-chat-config.json"] = "{}";
    for (const char* line :
         {"caravan chat --local-id V-q4f16_0", "caravan --model V --quantization q4f16_0",
          "caravan chat --model V-q4f16_0", "mlc_chat_cli --model V"}) {
      EXPECT_THAT(translated(line, files), AllOf(StartsWith("chat"), EndsWith("--model " + folder)))
          << line;
    }
  }
  EXPECT_TRUE(is_refused("mlc_chat_cli --artifact-path D", {"vicuna-v1-7b", "D/prebuilt/"}));
}

TEST(Mlc, SamplesAsItsFolderSays) {
  const FakeFiles files{{"a/b/mlc-chat-config.json", R"({"temperature": 0.7, "top_p": null})"}};
  EXPECT_EQ(
      translated("caravan chat a/b --overrides context_window_size=99;opt=O2", files),
      "chat --temp 0.7 --top-k 0 --min-p 0 --temperature-last false --ctx-size 99 --model a/b");
  const FakeFiles damaged{{"a/b/mlc-chat-config.json", R"({"top_p": "n/a"})"}};
  EXPECT_TRUE(fails_with([&] { translate_line("mlc_llm chat a/b", damaged); }, {"top_p", "n/a"}));
  EXPECT_EQ(translated("mlc_llm chat HF://o/r"), "chat --model HF://o/r");
}

TEST(Aphrodite, ContextShiftIsPrefixCachingAndSwapIsInGibibytes) {
  const char* line =
      "caravan serve --model M --dtype float16 --tensor-parallel-size 4 "
      "--kv-cache-dtype fp8 --context-shift --swap-space 8 --device cpu";
  EXPECT_EQ(translated(line), "serve --port 2242 " + aphrodite_samplers +
                                  " --model M --kv-cache-dtype fp8 --swap-space 8G --device cpu "
                                  "--tensor-parallel-size 4");
  EXPECT_THAT(translate_line(line).notes, Contains(HasSubstr("prefix caching")));
}

TEST(Aphrodite, ReadsPythonsSpellings) {
  EXPECT_THAT(
      translated("aphrodite serve --enforce-eager M --max_model_len=4K -pp 2 --api-key a b"),
      EndsWith("--model M --ctx-size 4096 --api-key a --api-key b --tensor-parallel-size 2 --split "
               "pipeline"));
  EXPECT_THAT(translated("caravan --model M --quantization awq"), StartsWith("serve"));
}

TEST(Aphrodite, NotesHoldNoKey) {
  EXPECT_THAT(translate_line("caravan serve M --api-key secret").notes,
              Not(Contains(HasSubstr("secret"))));
}

TEST(Refusals, NameTheFlagAndTheCure) {
  EXPECT_TRUE(is_refused("caravan -m M -p hi --lora A", {"--lora A", "Merge"}));
  EXPECT_TRUE(is_refused("llama-cli --rope-freq-scale 0.5", {"--rope-freq-scale 0.5", "output"}));
  EXPECT_TRUE(is_refused("llama-cli -hft secret", {"-hft is not supported", "HF_TOKEN"}));
  EXPECT_TRUE(is_refused("llama-cli --cfg-scale 2", {"--cfg-scale 2"}));
  EXPECT_TRUE(is_refused("llama-server -ctv q4_0", {"-ctv q4_0", "q8_0"}));
  EXPECT_TRUE(is_refused("llama-cli -m M -mu U", {"-mu", "llama.cpp"}));
  EXPECT_TRUE(is_refused("dllama chat --chat-template zephyr", {"zephyr", "llama3"}));
  EXPECT_TRUE(is_refused("dllama inference --buffer-float-type q40", {"q40", "q80"}));
  EXPECT_TRUE(is_refused("dllama inference --workers --steps 3", {"--workers needs a value"}));
  EXPECT_TRUE(is_refused("mlc_llm chat M --overrides sliding_window_size=9", {"window_size 9"}));
  EXPECT_TRUE(is_refused("aphrodite run M -q bitsandbytes", {"bitsandbytes", "--quantize"}));
  EXPECT_TRUE(is_refused("aphrodite run M -n 2", {"-n 2", "--workers"}));
}

TEST(Refusals, ALongFlagWithOneDashIsNotCutAfterItsFirstLetter) {
  EXPECT_TRUE(is_refused("caravan -m M -p hi -ngll 3", {"no flag -ngll.", "Did you mean -ngl?"}));
  EXPECT_TRUE(is_refused("llama-server -m M -ctkk f16", {"llama.cpp", "Did you mean -ctk?"}));
  EXPECT_TRUE(is_refused("caravan -m M -p hi -mlock", {"Did you mean --mlock?"}));
  EXPECT_TRUE(is_refused("caravan -m M -p hi -top_k=3", {"Did you mean --top-k?"}));
  EXPECT_EQ(translated("caravan -mmodel -pHello -n5"), "-mmodel -pHello -n5");
  EXPECT_EQ(translated("caravan -m M -p -temp"), "-m M -p -temp");
}

TEST(Rules, YieldToAFlagThatCaravanGains) {
  Surroundings around = fake_surroundings();
  around.commands["serve"].push_back({"-ngl,--n-gpu-layers", true});
  EXPECT_THAT(translate("llama-server", {"-ngl", "9"}, around).arguments,
              ElementsAre("serve", "-ngl", "9"));
}

}  // namespace
}  // namespace caravan::compat
