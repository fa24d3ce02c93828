#include "os/files.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <array>
#include <random>

#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

std::span<const std::byte> bytes_of_text(std::string_view text) {
  return std::as_bytes(std::span(text));
}

std::string read_range(const ByteSource& file, uint64_t offset, size_t length) {
  std::string text(length, '?');
  file.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

class Files : public testing::Test {
 protected:
  std::vector<std::string> names() const { return open_folder(folder.path())->list(); }

  ScratchFolder folder;
};

TEST_F(Files, AnyRangeReadsBackWhatWasWritten) {
  std::mt19937 random(1);
  std::string content(50000, '\0');
  for (char& byte : content) byte = static_cast<char>(random());
  const auto file = open_file(folder.write("a", content));
  for (int i = 0; i < 100; ++i) {
    const size_t offset = random() % content.size();
    const size_t length = random() % (content.size() - offset + 1);
    ASSERT_EQ(read_range(*file, offset, length), content.substr(offset, length));
  }
  EXPECT_EQ(read_file(file->name(), Bytes{content.size()}), content);
}

TEST_F(Files, ReadsPastFourGibibytes) {
  constexpr uint64_t offset = (uint64_t{1} << 32) + 5;
  const std::string path = folder.write("sparse", "");
  std::filesystem::resize_file(path, offset);
  std::ofstream(path, std::ios::app) << "end";
  EXPECT_EQ(read_range(*open_file(path), offset, 3), "end");
}

TEST_F(Files, AFileThatShrinksGivesAnError) {
  const auto file = open_file(folder.write("a", "abcdef"));
  std::filesystem::resize_file(file->name(), 2);
  EXPECT_TRUE(fails_with([&] { read_range(*file, 0, 6); }, {file->name(), "shrank"}));
}

TEST_F(Files, AFileThatIsRewrittenGivesAnErrorButOneThatIsReplacedReadsOn) {
  const std::string path = folder.write("a", "older");
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(1));
  const auto rewritten = open_file(path);
  folder.write("a", "newer");
  EXPECT_TRUE(fails_with([&] { read_range(*rewritten, 0, 5); }, {path, "changed while"}));
  std::array<std::byte, 2> pieces{};
  EXPECT_TRUE(fails_with([&] { rewritten->read_strided(0, 3, 1, pieces); }, {"changed while"}));

  const auto replaced = open_file(path);
  std::filesystem::rename(folder.write("b", "other"), path);
  EXPECT_EQ(read_range(*replaced, 0, 5), "newer");
}

TEST_F(Files, WhatIsNoRegularFileIsRefusedWithoutWaiting) {
  const std::string pipe = folder.path_of("pipe");
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_TRUE(fails_with([&] { open_file(pipe); }, {pipe, "not a regular file"}));
  EXPECT_TRUE(fails_with([&] { const OutputFile file(pipe); }, {pipe, "not a regular file"}));
  EXPECT_TRUE(fails_with([&] { open_file(folder.path()); }, {"not a regular file"}));
  EXPECT_TRUE(fails_with([&] { open_file(folder.path_of("none")); }, {"none", "No such file"}));
}

TEST_F(Files, ReadFileTakesAPipeAndHasALimit) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  write_all(Descriptor(ends[1]).number(), bytes_of_text("piped"), "the pipe");
  EXPECT_EQ(read_file(fmt::format("/dev/fd/{}", reader.number()), Bytes{5}), "piped");
  EXPECT_TRUE(fails_with([] { read_file("/dev/zero", kibibytes(64)); }, {"limit of 64.0 KiB"}));
}

TEST_F(Files, AFolderListsItsFilesAndFollowsLinks) {
  folder.write("sub/blob", "linked");
  folder.write("b", "");
  std::filesystem::create_symlink("sub/blob", folder.path_of("a"));
  std::filesystem::create_symlink("gone", folder.path_of("dangling"));
  EXPECT_THAT(names(), testing::ElementsAre("a", "b", "dangling"));
  EXPECT_EQ(open_folder(folder.path())->open("a")->read_all(Bytes{6}), "linked");
  EXPECT_EQ(open_folder(folder.path())->find("gone"), nullptr);
  EXPECT_TRUE(fails_with([&] { open_folder(folder.path())->find("dangling"); },
                         {"dangling is a link to gone, which is missing"}));
}

TEST_F(Files, ANameCannotLeadOutOfAFolder) {
  const std::string outside = folder.write("outside", "");
  folder.write("model/a", "");
  const auto model = open_folder(folder.path_of("model"));
  for (const std::string& name : std::vector<std::string>{outside, "../outside", "a/../../x"}) {
    EXPECT_TRUE(fails_with([&] { model->find(name); }, {"outside its folder"})) << name;
  }
}

TEST_F(Files, AnOutputFileReplacesTheOlderOneOnlyWhenCommitted) {
  const std::string path = folder.write("out", "older");
  OutputFile(path).append(bytes_of_text("abandoned"));
  EXPECT_THAT(names(), testing::ElementsAre("out"));

  OutputFile file(path);
  file.append(bytes_of_text("???? and"));
  file.rewrite_start(bytes_of_text("head"));
  file.append(bytes_of_text(" tail"));
  EXPECT_EQ(read_file(path, kibibytes(1)), "older");
  file.commit();
  EXPECT_EQ(read_file(path, kibibytes(1)), "head and tail");
  EXPECT_THAT(names(), testing::ElementsAre("out"));
}

TEST_F(Files, AnOutputFileGoesThroughALinkAndPastAnAbandonedPart) {
  const std::string target = folder.write("disk/out", "older");
  const std::string part = folder.write(fmt::format("disk/out.{}.partial", ::getpid()), "left");
  std::filesystem::create_symlink("disk/out", folder.path_of("link"));
  OutputFile file(folder.path_of("link"));
  file.append(bytes_of_text("newer"));
  file.commit();
  EXPECT_TRUE(std::filesystem::is_symlink(folder.path_of("link")));
  EXPECT_EQ(read_file(target, kibibytes(1)), "newer");
  EXPECT_EQ(read_file(part, kibibytes(1)), "left");
}

TEST_F(Files, AFailedWriteGivesTheCure) {
  const Descriptor full(::open("/dev/full", O_WRONLY));
  EXPECT_TRUE(fails_with([&] { write_all(full.number(), bytes_of_text("a"), "out"); },
                         {"cannot write out", "Free some space"}));
  EXPECT_TRUE(fails_with([&] { const OutputFile file(folder.path_of("none/out")); },
                         {"none/out", "Check the path"}));
}

}  // namespace
}  // namespace caravan
