// A mask whose text says `prompt` is kept as that text, and parsed again for each length.

#include "mask/language/prompt.h"

#include "mask/node.h"
#include "offered/core/fail.h"

namespace grille {
namespace masks {
namespace {

class FollowsPrompt final : public Node {
 public:
  FollowsPrompt(const Traits& traits, std::string text, Precedence precedence)
      : Node(traits), text_(std::move(text)), precedence_(precedence) {}

  std::unique_ptr<Rule> bind(const Frame& /*frame*/) const override {
    fail(
        "mask: {} follows each example's prompt, and there is none here. Give a mask with a number for it, "
        "or causal.",
        text_);
  }

  std::string print(Spelling /*spelling*/) const override { return text_; }
  Precedence precedence() const override { return precedence_; }

 private:
  std::string text_;
  Precedence precedence_;
};

}  // namespace

Mask following_prompt(const Mask& with_stand_in) {
  std::string text = with_stand_in.to_full_text();
  const std::string digits = std::to_string(prompt_stand_in);
  for (size_t at = text.find(digits); at != std::string::npos; at = text.find(digits))
    text.replace(at, digits.size(), "prompt");
  Traits traits = with_stand_in.node().traits();
  traits.follows_prompt = true;
  return make_mask<FollowsPrompt>(traits, std::move(text), with_stand_in.node().precedence());
}

}  // namespace masks

bool Mask::follows_prompt() const {
  return node_->traits().follows_prompt;
}

Mask Mask::for_prompt(int64_t tokens) const {
  masks::check_at_least("mask", "the prompt's length", tokens, 0);
  return follows_prompt() ? masks::parse_for_prompt(to_full_text(), tokens) : *this;
}

}  // namespace grille
