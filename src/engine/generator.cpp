#include "engine/generator.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "sample/log_probabilities.h"

namespace caravan {
namespace {

uint32_t new_token_limit(const GenerationRequest& request, uint32_t context) {
  const uint32_t room = (request.context_shift ? UINT32_MAX : context) - request.prompt.size();
  return std::min(request.max_tokens, room);
}

Sampler sampler_for(const GenerationRequest& request, Lexicon& lexicon, uint32_t context) {
  SamplerSettings settings = request.sampling;
  if (request.ignore_end) {
    std::ranges::copy(lexicon.end_tokens(), std::back_inserter(settings.banned));
  }
  settings.min_tokens = std::max(settings.min_tokens, request.min_tokens);
  auto index = settings.needs_token_index() ? lexicon.index() : nullptr;
  return {std::move(settings), lexicon.size(), request.prompt, context, std::move(index)};
}

}  // namespace

Lexicon::Lexicon(const Checkpoint& checkpoint, std::optional<Tokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)),
      end_tokens_(checkpoint.end_tokens),
      size_(checkpoint.spec.vocabulary_size) {
  if (tokenizer_) {
    std::ranges::copy(tokenizer_->settings().end_tokens, std::back_inserter(end_tokens_));
  }
}

std::shared_ptr<const TokenIndex> Lexicon::index() {
  if (!tokenizer_) {
    fail("these sampling settings need a tokenizer, and the model has none. Give --tokenizer.");
  }
  if (!index_) index_ = std::make_shared<const TokenIndex>(*tokenizer_, end_tokens_);
  return index_;
}

Generator::Generator(Lexicon& lexicon, uint32_t context, const GenerationRequest& request,
                     const GenerationListener& listener, Drafter* drafter)
    : lexicon_(lexicon),
      request_(request),
      listener_(listener),
      context_(context),
      limit_(new_token_limit(request, context)),
      sampler_(sampler_for(request, lexicon, context)),
      stops_(request.stops),
      draft_(drafter != nullptr ? drafter->begin(request.sampling) : nullptr),
      sure_(request.prompt.size()) {
  if (lexicon.tokenizer()) {
    detokenizer_.emplace(*lexicon.tokenizer(), request.prompt, DecodeOptions{request.show_special});
  }
  text_.reserve(std::min<uint64_t>(uint64_t{sure_} + limit_, uint64_t{context} + 1));
  text_ = request.prompt;
  // Only an answer that outgrows the context several times makes this grow.
  result_.tokens.reserve(std::min<uint64_t>(limit_, uint64_t{8} * context));
  result_.prompt_tokens = sure_;
  result_.finish = Generation::Finish::cancelled;
}

OutputWish Generator::wish() const {
  // A node would draw with the noise of the position in the context, which a shift makes repeat.
  OutputWish wish = sampler_.wish();
  if (listener_.on_logits || request_.logprobs ||
      (request_.prompt_logprobs && state_ == State::prompt) ||
      (result_.context_shifts > 0 && wish.kind == OutputWish::Kind::drawn)) {
    wish = {};
  }
  wish.hashed = request_.hash_logits;
  return wish;
}

void Generator::begin(OpenSequence sequence) {
  sequence_.emplace(sequence);
  watch_.lap();
  const bool scores_prompt = request_.prompt_logprobs.has_value();
  if (scores_prompt) report(listener_.on_prompt_token, text_[0], std::nullopt, {});
  // Without new tokens, nothing needs to follow the prompt's last.
  const std::span tokens = std::span(text_).first(limit_ == 0 ? sure_ - 1 : sure_);
  if (limit_ == 0 && (!scores_prompt || tokens.empty())) {
    finish(Generation::Finish::max_tokens);
    return;
  }
  sequence.scheduler.set_wish(sequence.id, wish());
  sequence.scheduler.append(sequence.id, tokens, scores_prompt ? tokens.size() : 1);
}

void Generator::take(uint32_t position, const StepOutput& output) {
  if (state_ == State::prompt) {
    result_.cached_tokens = sequence_->scheduler.reused(sequence_->id);
    result_.prompt_seconds += watch_.lap();
  }
  if (position + 1 == sure_) {
    choose(output);
    return;
  }
  report(listener_.on_prompt_token, text_[position + 1], request_.prompt_logprobs, output.row);
  if (limit_ == 0 && position + 2 == sure_) finish(Generation::Finish::max_tokens);
}

void Generator::report(const std::function<void(const ScoredToken&)>& to, TokenId token,
                       std::optional<uint32_t> alternatives, std::span<const float> row) const {
  if (!to) return;
  if (!alternatives) {
    to({.token = token});
    return;
  }
  const LogProbabilities probabilities(row);
  std::array<Candidate, max_alternatives> room{};
  std::array<TokenScore, max_alternatives> scores;
  const std::span best = probabilities.top(std::span(room).first(*alternatives));
  std::ranges::transform(best, scores.begin(), [](Candidate some) {
    return TokenScore{some.token, some.logit};
  });
  to({token, static_cast<float>(probabilities.of(token)), std::span(scores).first(best.size())});
}

void Generator::choose(const StepOutput& output) {
  result_.decode_steps = result_.tokens.size();
  const TokenId token = sampler_.sample(output, result_.prompt_tokens + result_.tokens.size());
  if (ends_answer(token)) {
    result_.stop_token = token;
    finish(Generation::Finish::stop);
    return;
  }
  sampler_.accept(token);
  result_.tokens.push_back(token);
  hash_.add_row_hash(output.row_hash);
  if (sure_ < text_.size() && text_[sure_] == token) {
    ++result_.accepted_draft_tokens;
  } else {
    sequence_->scheduler.truncate(sequence_->id, sure_);
    text_.resize(sure_);
    text_.push_back(token);
    state_ = State::hungry;
  }
  ++sure_;

  if (listener_.on_logits) listener_.on_logits(output.row);
  report(listener_.on_token, token, request_.logprobs, output.row);
  if (detokenizer_) show(stops_.push(detokenizer_->push(token)));
  if (stops_.stopped()) {
    finish(Generation::Finish::stop);
  } else if (result_.tokens.size() == limit_) {
    finish(Generation::Finish::max_tokens);
  }
}

bool Generator::ends_answer(TokenId token) const {
  const auto is_among = [&](std::span<const TokenId> some) {
    return std::ranges::find(some, token) != some.end();
  };
  return is_among(lexicon_.end_tokens()) ||
         (result_.tokens.size() >= std::max(request_.min_tokens, request_.sampling.min_tokens) &&
          is_among(request_.stop_tokens));
}

void Generator::show(std::string_view text) {
  if (!text.empty() && listener_.on_text) listener_.on_text(text);
}

void Generator::finish(Generation::Finish reason) {
  if (state_ != State::prompt) result_.decode_seconds = watch_.seconds();
  state_ = State::done;
  if (detokenizer_) show(stops_.push(detokenizer_->finish()));
  show(stops_.finish());
  result_.finish = reason;
  if (stops_.stopped()) {
    result_.finish = Generation::Finish::stop;
    if (request_.keep_stop) show(stops_.matched());
  } else if (reason == Generation::Finish::max_tokens && limit_ < request_.max_tokens) {
    result_.finish = Generation::Finish::context_full;
  }
}

void Generator::feed(OpenSequence sequence, DraftRoom& room) {
  state_ = State::decoding;
  if (sure_ > context_) shift_context(sequence);
  if (draft_) add_guesses(room);
  const size_t appended = sequence.scheduler.tokens(sequence.id).size();
  sequence.scheduler.set_wish(sequence.id, wish());
  sequence.scheduler.append(sequence.id, std::span(text_).subspan(appended),
                            1 + text_.size() - sure_);
}

void Generator::shift_context(OpenSequence sequence) {
  const std::optional<Tokenizer>& tokenizer = lexicon_.tokenizer();
  const bool has_bos = tokenizer && tokenizer->settings().bos == text_[0];
  const uint32_t wished =
      std::max(std::min(request_.keep, result_.prompt_tokens), has_bos ? 1U : 0U);
  const uint32_t keep = std::min(wished, context_ - 1);
  const auto first_dropped = text_.begin() + keep;
  text_.erase(first_dropped, first_dropped + ceil_div(context_ - keep, 2));
  sure_ = text_.size();
  sequence.scheduler.truncate(sequence.id, keep);
  ++result_.context_shifts;
}

void Generator::add_guesses(DraftRoom& room) {
  const std::span<const float> chances = draft_->chances(text_);
  const size_t most = std::min<size_t>(
      {chances.size(), room.guesses, context_ - sure_, limit_ - result_.tokens.size() - 1});
  const uint32_t count =
      add_best_draft(room.step, room.costs, chances.first(most), draft_->seconds_per_guess());
  if (count == 0) return;
  const std::span<const TokenId> guesses = draft_->guess(text_, count);
  room.step.tokens -= count - guesses.size();
  text_.insert(text_.end(), guesses.begin(), guesses.end());
  result_.draft_tokens += guesses.size();
}

Generation Generator::result() {
  if (state_ != State::prompt && state_ != State::done) result_.decode_seconds = watch_.seconds();
  if (stops_.stopped()) result_.stop_string = stops_.matched();
  if (request_.hash_logits) result_.logits_hash = hash_.text();
  return std::move(result_);
}

}  // namespace caravan
