// Asks a model a question, split over this machine and any workers, and streams the reply.
//
//   ask MODEL QUESTION [WORKER...]

#include <caravan/caravan.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: ask MODEL QUESTION [WORKER...]\n";
    return 2;
  }
  try {
    caravan::ModelOptions options;
    options.workers.assign(argv + 3, argv + argc);
    options.local_nodes = options.workers.empty() ? 2 : 1;
    options.split = caravan::ModelOptions::Split::tensor;
    caravan::Model model(argv[1], options);
    for (const caravan::NodeWeights& node : model.nodes())
      std::cerr << node.name << " holds " << node.weight_bytes << " bytes\n";

    const caravan::Request request{
        .messages = {{"user", argv[2]}}, .max_tokens = 128, .temperature = 0};
    std::stop_source cancel;
    const auto show = [&](std::string_view text) {
      if (!(std::cout << text << std::flush)) cancel.request_stop();
    };
    const caravan::Reply reply = model.generate(request, show, cancel.get_token());
    std::cout << '\n';
    std::cerr << reply.new_tokens << " tokens\n";
    return reply.finish == caravan::Reply::Finish::cancelled ? 1 : 0;
  } catch (const caravan::Failure& failure) {
    std::cerr << "ask: " << failure.what() << '\n';
    return 1;
  }
}
