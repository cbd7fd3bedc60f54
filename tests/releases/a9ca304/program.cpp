// Written by scripts/record-release. It must compile and link, and none of its uses is run.
// clang-format off
// NOLINTBEGIN
#include <cstdlib>
#include <type_traits>

#include <grille/audit/audit.h>
#include <grille/audit/model_subject.h>
#include <grille/audit/subject.h>
#include <grille/core/error.h>
#include <grille/core/limits.h>
#include <grille/core/observer.h>
#include <grille/core/random.h>
#include <grille/core/tensor.h>
#include <grille/core/threads.h>
#include <grille/core/token.h>
#include <grille/core/view.h>
#include <grille/infer/accuracy.h>
#include <grille/infer/classify.h>
#include <grille/infer/evaluation.h>
#include <grille/infer/fill.h>
#include <grille/infer/generate.h>
#include <grille/infer/perplexity.h>
#include <grille/infer/sampler.h>
#include <grille/infer/score.h>
#include <grille/infer/tag.h>
#include <grille/infer/tasks.h>
#include <grille/io/checkpoint.h>
#include <grille/io/corpus_file.h>
#include <grille/io/data_file.h>
#include <grille/io/file.h>
#include <grille/io/model_files.h>
#include <grille/io/npy.h>
#include <grille/kernels/activation.h>
#include <grille/kernels/peak.h>
#include <grille/kernels/simd.h>
#include <grille/mask/block_map.h>
#include <grille/mask/cache.h>
#include <grille/mask/check.h>
#include <grille/mask/mask.h>
#include <grille/mask/masks.h>
#include <grille/mask/parse.h>
#include <grille/mask/picture.h>
#include <grille/mask/plan.h>
#include <grille/model/config.h>
#include <grille/model/kv_cache.h>
#include <grille/model/language_model.h>
#include <grille/model/model.h>
#include <grille/ops/attention.h>
#include <grille/ops/linear.h>
#include <grille/ops/pair_scores.h>
#include <grille/ops/projection.h>
#include <grille/ops/ragged_attention.h>
#include <grille/ops/rowwise.h>
#include <grille/ops/score_terms.h>
#include <grille/ops/tape.h>
#include <grille/report/audit.h>
#include <grille/report/classification.h>
#include <grille/report/console.h>
#include <grille/report/evaluation.h>
#include <grille/report/mask_check.h>
#include <grille/report/mask_drawing.h>
#include <grille/report/study.h>
#include <grille/report/training.h>
#include <grille/study/statistics.h>
#include <grille/study/study.h>
#include <grille/text/decode_state.h>
#include <grille/text/tokenizer.h>
#include <grille/text/tokenizer_files.h>
#include <grille/train/recipe.h>
#include <grille/train/train.h>

namespace grille::release {
template <class T> T given() { std::abort(); }
template <class T> void wanted(std::type_identity_t<T>) {}
}

namespace grille { void use_0() {
  {
  }
} }

namespace grille { void use_1() {
  static_assert(static_cast<int>(DType::f32) == 0);
  static_assert(static_cast<int>(DType::f16) == 1);
  static_assert(static_cast<int>(DType::bf16) == 2);
  release::wanted<int64_t>(size_of(release::given<DType>()));
  release::wanted<std::string_view>(to_string(release::given<DType>()));
  static_assert(std::is_same_v<Shape, std::vector<int64_t>>);
  release::wanted<int64_t>(element_count(release::given<const Shape &>()));
  release::wanted<std::string>(to_string(release::given<const Shape &>()));
  widen(release::given<DType>(), release::given<const std::byte *>(), release::given<std::span<float>>());
  {
  (void)Tensor();
  release::wanted<Tensor>(Tensor::empty(release::given<Shape>()));
  release::wanted<Tensor>(Tensor::empty(release::given<Shape>(), release::given<DType>()));
  release::wanted<Tensor>(Tensor::zeros(release::given<Shape>()));
  release::wanted<Tensor>(Tensor::from(release::given<Shape>(), release::given<std::span<const float>>()));
  release::wanted<Tensor>(Tensor::borrow(release::given<Shape>(), release::given<DType>(), release::given<const void *>(), release::given<std::shared_ptr<const void>>()));
  release::wanted<bool>(release::given<const Tensor&>().defined());
  release::wanted<const Shape &>(release::given<const Tensor&>().shape());
  release::wanted<int64_t>(release::given<const Tensor&>().rank());
  release::wanted<int64_t>(release::given<const Tensor&>().extent(release::given<int64_t>()));
  release::wanted<int64_t>(release::given<const Tensor&>().size());
  release::wanted<DType>(release::given<const Tensor&>().dtype());
  release::wanted<std::span<std::byte>>(release::given<Tensor&>().bytes());
  release::wanted<std::span<const std::byte>>(release::given<const Tensor&>().bytes());
  release::wanted<std::span<float>>(release::given<Tensor&>().floats());
  release::wanted<std::span<const float>>(release::given<const Tensor&>().floats());
  release::wanted<Tensor>(release::given<const Tensor&>().to_f32());
  release::wanted<Tensor>(release::given<const Tensor&>().clone());
  release::wanted<Tensor>(release::given<const Tensor&>().reshaped(release::given<Shape>()));
  release::wanted<Tensor>(release::given<const Tensor&>().rows(release::given<int64_t>(), release::given<int64_t>()));
  }
  {
  (void)BoolArray{release::given<Shape>(), release::given<std::vector<uint8_t>>()};
  static_assert(std::is_same_v<decltype(BoolArray::shape), Shape>);
  static_assert(std::is_same_v<decltype(BoolArray::values), std::vector<uint8_t>>);
  release::wanted<bool>(release::given<const BoolArray&>().operator==(release::given<const BoolArray &>()));
  }
} }

namespace grille { void use_2() {
  static_assert(std::is_same_v<Token, int32_t>);
} }

namespace grille { void use_3() {
  {
  (void)Extent{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<std::optional<int64_t>>(), release::given<std::span<const int64_t>>()};
  static_assert(std::is_same_v<decltype(Extent::queries), int64_t>);
  static_assert(std::is_same_v<decltype(Extent::keys), int64_t>);
  static_assert(std::is_same_v<decltype(Extent::batch), int64_t>);
  static_assert(std::is_same_v<decltype(Extent::heads), int64_t>);
  static_assert(std::is_same_v<decltype(Extent::q_offset), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(Extent::q_index), std::span<const int64_t>>);
  release::wanted<int64_t>(release::given<const Extent&>().position_of(release::given<int64_t>(), release::given<int64_t>()));
  }
  {
  (void)Mask(release::given<std::shared_ptr<const masks::Node>>());
  release::wanted<std::string>(release::given<const Mask&>().to_string());
  release::wanted<std::string>(release::given<const Mask&>().to_full_text());
  release::wanted<std::optional<int64_t>>(release::given<const Mask&>().length());
  release::wanted<std::optional<int64_t>>(release::given<const Mask&>().batch());
  release::wanted<std::optional<int64_t>>(release::given<const Mask&>().heads());
  release::given<const Mask&>().check(release::given<const Extent &>());
  release::wanted<BoolArray>(release::given<const Mask&>().to_dense(release::given<const Extent &>()));
  release::wanted<std::vector<int64_t>>(release::given<const Mask&>().positions(release::given<int64_t>()));
  release::wanted<std::vector<int64_t>>(release::given<const Mask&>().positions(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<bool>(release::given<const Mask&>().renumbers());
  release::wanted<const masks::Node &>(release::given<const Mask&>().node());
  }
  release::wanted<Mask>(operator~(release::given<const Mask &>()));
  release::wanted<Mask>(operator&(release::given<const Mask &>(), release::given<const Mask &>()));
  release::wanted<Mask>(operator|(release::given<const Mask &>(), release::given<const Mask &>()));
} }

namespace grille { void use_4() {
  static_assert(static_cast<int>(Pooling::last) == 0);
  static_assert(static_cast<int>(Pooling::first) == 1);
  static_assert(static_cast<int>(Pooling::mean) == 2);
  static_assert(static_cast<int>(Pooling::none) == 3);
  static_assert(static_cast<int>(Predicts::next_token) == 0);
  static_assert(static_cast<int>(Predicts::masked) == 1);
  static_assert(static_cast<int>(Predicts::permutation) == 2);
  {
  (void)ModelConfig{release::given<std::string>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<bool>(), release::given<bool>(), release::given<std::vector<Mask>>(), release::given<std::vector<Token>>(), release::given<int64_t>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<Pooling>(), release::given<Predicts>(), release::given<int64_t>(), release::given<std::optional<Token>>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(ModelConfig::family), std::string>);
  static_assert(std::is_same_v<decltype(ModelConfig::vocab_size), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::width), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::layers), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::heads), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::kv_heads), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::head_dim), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::ffn), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::max_length), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::bounded), bool>);
  static_assert(std::is_same_v<decltype(ModelConfig::counts_in_cache), bool>);
  static_assert(std::is_same_v<decltype(ModelConfig::masks), std::vector<Mask>>);
  static_assert(std::is_same_v<decltype(ModelConfig::stop_tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(ModelConfig::prefix_tokens), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::labels), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(ModelConfig::label_values), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(ModelConfig::pooling), Pooling>);
  static_assert(std::is_same_v<decltype(ModelConfig::predicts), Predicts>);
  static_assert(std::is_same_v<decltype(ModelConfig::segments), int64_t>);
  static_assert(std::is_same_v<decltype(ModelConfig::mask_token), std::optional<Token>>);
  static_assert(std::is_same_v<decltype(ModelConfig::orders_context), bool>);
  release::wanted<bool>(release::given<const ModelConfig&>().operator==(release::given<const ModelConfig &>()));
  }
} }

namespace grille::audit { void use_5() {
  {
  (void)Place{release::given<int64_t>(), release::given<int64_t>()};
  (void)Place::pooled;
  static_assert(std::is_same_v<decltype(Place::row), int64_t>);
  static_assert(std::is_same_v<decltype(Place::position), int64_t>);
  release::wanted<bool>(release::given<const Place&>().operator==(release::given<const Place &>()));
  }
  {
  (void)Input{release::given<int64_t>(), release::given<int64_t>(), release::given<std::vector<Token>>(), release::given<std::string>(), release::given<std::string>(), release::given<std::vector<uint8_t>>(), release::given<std::vector<int64_t>>(), release::given<std::vector<int64_t>>(), release::given<uint64_t>(), release::given<std::optional<Place>>(), release::given<bool>(), release::given<std::vector<int64_t>>(), release::given<std::vector<int64_t>>()};
  static_assert(std::is_same_v<decltype(Input::batch), int64_t>);
  static_assert(std::is_same_v<decltype(Input::length), int64_t>);
  static_assert(std::is_same_v<decltype(Input::tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(Input::mode), std::string>);
  static_assert(std::is_same_v<decltype(Input::call), std::string>);
  static_assert(std::is_same_v<decltype(Input::keep), std::vector<uint8_t>>);
  static_assert(std::is_same_v<decltype(Input::documents), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Input::chunks), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Input::seed), uint64_t>);
  static_assert(std::is_same_v<decltype(Input::watch), std::optional<Place>>);
  static_assert(std::is_same_v<decltype(Input::gradient), bool>);
  static_assert(std::is_same_v<decltype(Input::blanks), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Input::ranks), std::vector<int64_t>>);
  release::wanted<std::vector<int64_t>>(release::given<const Input&>().documents_of(release::given<int64_t>()));
  release::wanted<bool>(release::given<const Input&>().operator==(release::given<const Input &>()));
  }
  {
  (void)LayerState{release::given<std::string>(), release::given<std::vector<float>>()};
  static_assert(std::is_same_v<decltype(LayerState::name), std::string>);
  static_assert(std::is_same_v<decltype(LayerState::values), std::vector<float>>);
  }
  {
  (void)Outputs{release::given<Tensor>(), release::given<Tensor>(), release::given<std::vector<LayerState>>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(Outputs::tokens), Tensor>);
  static_assert(std::is_same_v<decltype(Outputs::pooled), Tensor>);
  static_assert(std::is_same_v<decltype(Outputs::layers), std::vector<LayerState>>);
  static_assert(std::is_same_v<decltype(Outputs::gradient_is_finite), bool>);
  }
  {
  }
  {
  (void)Call{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(Call::check), std::string>);
  static_assert(std::is_same_v<decltype(Call::name), std::string>);
  static_assert(std::is_same_v<decltype(Call::description), std::string>);
  static_assert(std::is_same_v<decltype(Call::reads_pad_token), bool>);
  }
  {
  (void)Skipped{release::given<std::string>(), release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(Skipped::check), std::string>);
  static_assert(std::is_same_v<decltype(Skipped::mode), std::string>);
  static_assert(std::is_same_v<decltype(Skipped::reason), std::string>);
  release::wanted<bool>(release::given<const Skipped&>().operator==(release::given<const Skipped &>()));
  }
  {
  (void)Description{release::given<std::string>(), release::given<int64_t>(), release::given<std::vector<Token>>(), release::given<std::optional<Token>>(), release::given<std::optional<int64_t>>(), release::given<std::vector<Mask>>(), release::given<std::optional<int64_t>>(), release::given<std::vector<std::string>>(), release::given<std::vector<Call>>(), release::given<bool>(), release::given<double>(), release::given<bool>(), release::given<bool>(), release::given<std::vector<Skipped>>(), release::given<Predicts>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(Description::name), std::string>);
  static_assert(std::is_same_v<decltype(Description::vocab_size), int64_t>);
  static_assert(std::is_same_v<decltype(Description::special_tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(Description::pad), std::optional<Token>>);
  static_assert(std::is_same_v<decltype(Description::max_length), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(Description::masks), std::vector<Mask>>);
  static_assert(std::is_same_v<decltype(Description::layers), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(Description::modes), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Description::calls), std::vector<Call>>);
  static_assert(std::is_same_v<decltype(Description::has_cache), bool>);
  static_assert(std::is_same_v<decltype(Description::epsilon), double>);
  static_assert(std::is_same_v<decltype(Description::routed), bool>);
  static_assert(std::is_same_v<decltype(Description::is_large), bool>);
  static_assert(std::is_same_v<decltype(Description::skipped), std::vector<Skipped>>);
  static_assert(std::is_same_v<decltype(Description::predicts), Predicts>);
  static_assert(std::is_same_v<decltype(Description::targets_read_all), bool>);
  }
  {
  (void)Match{release::given<Place>(), release::given<Place>()};
  static_assert(std::is_same_v<decltype(Match::first), Place>);
  static_assert(std::is_same_v<decltype(Match::second), Place>);
  }
  {
  struct Own : Subject {
  const Description & description() const override { std::abort(); }
  Outputs  run(const Input &) override { std::abort(); }
  std::string  reproduce(const Input &, const Input &, const Match &) const override { std::abort(); }
  };
  static_assert(!std::is_abstract_v<Own>);
  release::wanted<const Description &>(release::given<const Subject&>().description());
  release::wanted<Outputs>(release::given<Subject&>().run(release::given<const Input &>()));
  release::wanted<std::string>(release::given<const Subject&>().reproduce(release::given<const Input &>(), release::given<const Input &>(), release::given<const Match &>()));
  }
} }

namespace grille { void use_6() {
  {
  using Unit = Progress::Unit;
  (void)Progress{release::given<std::string_view>(), release::given<int64_t>(), release::given<int64_t>(), release::given<Unit>(), release::given<std::string>()};
  static_assert(static_cast<int>(Progress::Unit::items) == 0);
  static_assert(static_cast<int>(Progress::Unit::bytes) == 1);
  static_assert(std::is_same_v<decltype(Progress::task), std::string_view>);
  static_assert(std::is_same_v<decltype(Progress::done), int64_t>);
  static_assert(std::is_same_v<decltype(Progress::total), int64_t>);
  static_assert(std::is_same_v<decltype(Progress::unit), Unit>);
  static_assert(std::is_same_v<decltype(Progress::detail), std::string>);
  }
  {
  (void)Observer{release::given<std::function<void (const Progress &)>>(), release::given<std::function<void (const std::string &)>>()};
  static_assert(std::is_same_v<decltype(Observer::on_progress), std::function<void (const Progress &)>>);
  static_assert(std::is_same_v<decltype(Observer::on_warning), std::function<void (const std::string &)>>);
  release::given<const Observer&>().progress(release::given<const Progress &>());
  release::given<const Observer&>().warn(release::given<const std::string &>());
  }
} }

namespace grille::audit { void use_7() {
  (void)check_names;
  {
  (void)Options{release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<std::vector<int64_t>>(), release::given<std::string>(), release::given<bool>(), release::given<std::optional<double>>(), release::given<uint64_t>()};
  static_assert(std::is_same_v<decltype(Options::checks), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Options::modes), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Options::calls), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Options::lengths), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Options::pad_side), std::string>);
  static_assert(std::is_same_v<decltype(Options::thorough), bool>);
  static_assert(std::is_same_v<decltype(Options::tolerance), std::optional<double>>);
  static_assert(std::is_same_v<decltype(Options::seed), uint64_t>);
  }
  {
  (void)Finding{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::vector<std::string>>(), release::given<std::string>(), release::given<std::vector<std::string>>(), release::given<int64_t>(), release::given<Place>(), release::given<Place>(), release::given<double>(), release::given<double>(), release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(Finding::check), std::string>);
  static_assert(std::is_same_v<decltype(Finding::message), std::string>);
  static_assert(std::is_same_v<decltype(Finding::cause), std::string>);
  static_assert(std::is_same_v<decltype(Finding::modes), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Finding::call), std::string>);
  static_assert(std::is_same_v<decltype(Finding::safe_calls), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Finding::length), int64_t>);
  static_assert(std::is_same_v<decltype(Finding::output), Place>);
  static_assert(std::is_same_v<decltype(Finding::token), Place>);
  static_assert(std::is_same_v<decltype(Finding::size), double>);
  static_assert(std::is_same_v<decltype(Finding::noise), double>);
  static_assert(std::is_same_v<decltype(Finding::layer), std::string>);
  static_assert(std::is_same_v<decltype(Finding::reproduce), std::string>);
  }
  {
  (void)Probe{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::vector<int64_t>>(), release::given<int64_t>(), release::given<double>(), release::given<double>(), release::given<double>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(Probe::check), std::string>);
  static_assert(std::is_same_v<decltype(Probe::mode), std::string>);
  static_assert(std::is_same_v<decltype(Probe::call), std::string>);
  static_assert(std::is_same_v<decltype(Probe::what), std::string>);
  static_assert(std::is_same_v<decltype(Probe::lengths), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Probe::experiments), int64_t>);
  static_assert(std::is_same_v<decltype(Probe::difference), double>);
  static_assert(std::is_same_v<decltype(Probe::noise), double>);
  static_assert(std::is_same_v<decltype(Probe::limit), double>);
  static_assert(std::is_same_v<decltype(Probe::passed), bool>);
  }
  {
  (void)DependencyMap{release::given<std::string>(), release::given<int64_t>(), release::given<std::vector<float>>(), release::given<std::vector<uint8_t>>(), release::given<std::vector<uint8_t>>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(DependencyMap::mode), std::string>);
  static_assert(std::is_same_v<decltype(DependencyMap::length), int64_t>);
  static_assert(std::is_same_v<decltype(DependencyMap::sizes), std::vector<float>>);
  static_assert(std::is_same_v<decltype(DependencyMap::declared), std::vector<uint8_t>>);
  static_assert(std::is_same_v<decltype(DependencyMap::allowed), std::vector<uint8_t>>);
  static_assert(std::is_same_v<decltype(DependencyMap::limit), double>);
  }
  {
  (void)Report{release::given<std::string>(), release::given<std::string>(), release::given<std::optional<int64_t>>(), release::given<std::vector<Finding>>(), release::given<std::vector<Probe>>(), release::given<std::vector<Skipped>>(), release::given<std::vector<DependencyMap>>()};
  static_assert(std::is_same_v<decltype(Report::subject), std::string>);
  static_assert(std::is_same_v<decltype(Report::declared), std::string>);
  static_assert(std::is_same_v<decltype(Report::layers), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(Report::findings), std::vector<Finding>>);
  static_assert(std::is_same_v<decltype(Report::probes), std::vector<Probe>>);
  static_assert(std::is_same_v<decltype(Report::skipped), std::vector<Skipped>>);
  static_assert(std::is_same_v<decltype(Report::maps), std::vector<DependencyMap>>);
  release::wanted<bool>(release::given<const Report&>().ok());
  }
  release::wanted<Report>(run(release::given<Subject &>()));
  release::wanted<Report>(run(release::given<Subject &>(), release::given<const Options &>(), release::given<const Observer &>()));
} }

namespace grille { void use_8() {
  static_assert(std::is_same_v<Matrix, MatrixOf<float>>);
  static_assert(std::is_same_v<ConstMatrix, MatrixOf<const float>>);
  static_assert(std::is_same_v<Heads, HeadsOf<float>>);
  static_assert(std::is_same_v<ConstHeads, HeadsOf<const float>>);
} }

namespace grille { void use_9() {
  release::wanted<std::vector<bool>>(exact_cuts(release::given<const Mask &>(), release::given<int64_t>()));
  release::wanted<std::vector<bool>>(exact_cuts(release::given<const Mask &>(), release::given<int64_t>(), release::given<int64_t>()));
  {
  (void)LookAhead(release::given<Mask>(), release::given<int64_t>(), release::given<int64_t>());
  release::wanted<int64_t>(release::given<LookAhead&>().reach(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<int64_t>(release::given<LookAhead&>().reach(release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>()));
  }
  {
  (void)KeyRange{release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(KeyRange::begin), int64_t>);
  static_assert(std::is_same_v<decltype(KeyRange::end), int64_t>);
  }
  release::wanted<int64_t>(key_count(release::given<std::span<const KeyRange>>()));
  append_keys(release::given<std::vector<KeyRange> &>(), release::given<KeyRange>());
  release::wanted<std::vector<KeyRange>>(keys_still_needed(release::given<const Mask &>(), release::given<int64_t>(), release::given<std::span<const KeyRange>>()));
  {
  (void)Pair{release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Pair::query), int64_t>);
  static_assert(std::is_same_v<decltype(Pair::key), int64_t>);
  }
  release::wanted<std::optional<Pair>>(find_later_key(release::given<const Mask &>(), release::given<const Extent &>()));
} }

namespace grille { void use_10() {
  static_assert(static_cast<int>(Activation::silu) == 0);
  static_assert(static_cast<int>(Activation::gelu) == 1);
  static_assert(static_cast<int>(Activation::gelu_tanh) == 2);
  static_assert(static_cast<int>(Activation::relu) == 3);
} }

namespace grille { void use_11() {
  {
  (void)Parameter{release::given<std::string>(), release::given<Tensor>(), release::given<Tensor>(), release::given<bool>(), release::given<bool>(), release::given<int>()};
  static_assert(std::is_same_v<decltype(Parameter::name), std::string>);
  static_assert(std::is_same_v<decltype(Parameter::value), Tensor>);
  static_assert(std::is_same_v<decltype(Parameter::gradient), Tensor>);
  static_assert(std::is_same_v<decltype(Parameter::decays), bool>);
  static_assert(std::is_same_v<decltype(Parameter::is_new), bool>);
  static_assert(std::is_same_v<decltype(Parameter::pending), int>);
  release::wanted<bool>(release::given<const Parameter&>().learns());
  }
  static_assert(std::is_same_v<Weight, std::shared_ptr<Parameter>>);
  {
  (void)Buffer{release::given<std::shared_ptr<void>>(), release::given<Matrix>()};
  static_assert(std::is_same_v<decltype(Buffer::memory), std::shared_ptr<void>>);
  static_assert(std::is_same_v<decltype(Buffer::view), Matrix>);
  release::wanted<bool>(release::given<const Buffer&>().operator bool());
  }
  {
  (void)Variable{release::given<Buffer>(), release::given<Buffer>(), release::given<bool>(), release::given<std::function<void (Matrix)>>()};
  static_assert(std::is_same_v<decltype(Variable::value), Buffer>);
  static_assert(std::is_same_v<decltype(Variable::gradient), Buffer>);
  static_assert(std::is_same_v<decltype(Variable::tracked), bool>);
  static_assert(std::is_same_v<decltype(Variable::remake), std::function<void (Matrix)>>);
  release::wanted<int64_t>(release::given<const Variable&>().rows());
  release::wanted<int64_t>(release::given<const Variable&>().columns());
  }
  static_assert(std::is_same_v<Value, std::shared_ptr<Variable>>);
  {
  (void)Tape();
  (void)Tape(release::given<bool>());
  release::wanted<bool>(release::given<const Tape&>().records());
  release::given<Tape&>().set_recording(release::given<bool>());
  release::wanted<Buffer>(release::given<Tape&>().buffer(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<Buffer>(release::given<Tape&>().zeros(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<Value>(release::given<Tape&>().variable(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<Value>(release::given<Tape&>().zero_variable(release::given<int64_t>(), release::given<int64_t>()));
  release::given<Tape&>().record(release::given<const Value &>(), release::given<std::initializer_list<Value>>(), release::given<std::initializer_list<Weight>>(), release::given<std::function<void (Buffer &)>>());
  release::given<Tape&>().backward();
  release::given<Tape&>().backward(release::given<const std::function<void ()> &>());
  release::given<const Tape&>().release(release::given<const Value &>());
  release::wanted<ConstMatrix>(release::given<Tape&>().value_of(release::given<Variable &>()));
  release::given<Tape&>().add_gradient(release::given<Variable &>(), release::given<Buffer>());
  }
  release::wanted<Matrix>(matrix_of(release::given<Tensor &>()));
} }

namespace grille { void use_12() {
  static_assert(static_cast<int>(NormKind::rms) == 0);
  static_assert(static_cast<int>(NormKind::layer) == 1);
  {
  (void)Norm{release::given<NormKind>(), release::given<float>(), release::given<Weight>(), release::given<Weight>()};
  static_assert(std::is_same_v<decltype(Norm::kind), NormKind>);
  static_assert(std::is_same_v<decltype(Norm::epsilon), float>);
  static_assert(std::is_same_v<decltype(Norm::gain), Weight>);
  static_assert(std::is_same_v<decltype(Norm::bias), Weight>);
  }
  release::wanted<Value>(normalize(release::given<Tape &>(), release::given<const Value &>(), release::given<const Norm &>()));
  release::wanted<Value>(activate(release::given<Tape &>(), release::given<Activation>(), release::given<const Value &>()));
  release::wanted<Value>(activate(release::given<Tape &>(), release::given<Activation>(), release::given<const Value &>(), release::given<const Value &>()));
  {
  (void)Rotation(release::given<std::span<const float>>(), release::given<std::span<const int64_t>>());
  release::wanted<int64_t>(release::given<const Rotation&>().tokens());
  release::wanted<Rotation>(release::given<const Rotation&>().part(release::given<int64_t>(), release::given<int64_t>()));
  release::given<const Rotation&>().apply(release::given<Matrix>());
  release::given<const Rotation&>().apply(release::given<Matrix>(), release::given<bool>());
  }
  rotate(release::given<Tape &>(), release::given<const Value &>(), release::given<const Rotation &>());
  drop_out(release::given<Tape &>(), release::given<const Value &>(), release::given<double>(), release::given<std::vector<uint64_t>>());
  release::wanted<Value>(add(release::given<Tape &>(), release::given<const Value &>(), release::given<const Value &>()));
  {
  (void)RowRange{release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(RowRange::begin), int64_t>);
  static_assert(std::is_same_v<decltype(RowRange::end), int64_t>);
  }
  release::wanted<Value>(mean_rows(release::given<Tape &>(), release::given<const Value &>(), release::given<std::vector<RowRange>>()));
  release::wanted<double>(log_sum_exp(release::given<std::span<const float>>()));
} }

namespace grille { void use_13() {
  static_assert(static_cast<int>(CountPositions::in_text) == 0);
  static_assert(static_cast<int>(CountPositions::in_cache) == 1);
  {
  (void)KvCache(release::given<const ModelConfig &>());
  (void)KvCache(release::given<const ModelConfig &>(), release::given<CountPositions>());
  (void)KvCache(release::given<KvCache &&>());
  release::wanted<KvCache &>(release::given<KvCache&>().operator=(release::given<KvCache &&>()));
  release::wanted<int64_t>(release::given<const KvCache&>().length());
  release::wanted<int64_t>(release::given<const KvCache&>().entries(release::given<int64_t>()));
  release::wanted<bool>(release::given<const KvCache&>().fits(release::given<const ModelConfig &>()));
  release::given<KvCache&>().truncate(release::given<int64_t>());
  release::given<KvCache&>().settle(release::given<int64_t>(), release::given<std::span<const Mask>>());
  release::wanted<int64_t>(release::given<const KvCache&>().settled());
  release::wanted<CountPositions>(release::given<const KvCache&>().counting());
  release::wanted<bool>(release::given<const KvCache&>().has_started());
  release::wanted<std::span<const KeyRange>>(release::given<const KvCache&>().held(release::given<int64_t>()));
  release::wanted<std::span<const int64_t>>(release::given<const KvCache&>().positions(release::given<int64_t>()));
  release::given<KvCache&>().extend(release::given<std::span<const int64_t>>());
  release::given<KvCache&>().finish();
  release::wanted<bool>(release::given<const KvCache&>().is_torn());
  release::wanted<Heads>(release::given<KvCache&>().keys(release::given<int64_t>()));
  release::wanted<Heads>(release::given<KvCache&>().values(release::given<int64_t>()));
  release::wanted<const Rotation &>(release::given<KvCache&>().rotation(release::given<std::span<const float>>(), release::given<int64_t>()));
  }
} }

namespace grille { void use_14() {
  {
  (void)Memory{release::given<int64_t>(), release::given<std::vector<Tensor>>()};
  static_assert(std::is_same_v<decltype(Memory::most_tokens), int64_t>);
  static_assert(std::is_same_v<decltype(Memory::layers), std::vector<Tensor>>);
  }
  {
  (void)Sequence{release::given<std::vector<Token>>(), release::given<std::vector<Mask>>(), release::given<std::vector<int64_t>>(), release::given<std::optional<std::vector<int64_t>>>(), release::given<bool>(), release::given<KvCache *>(), release::given<std::function<void (int64_t, ConstMatrix)>>(), release::given<std::function<void (int64_t, ConstHeads)>>(), release::given<std::vector<Mask>>(), release::given<std::vector<int64_t>>(), release::given<Memory *>()};
  static_assert(std::is_same_v<decltype(Sequence::tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(Sequence::masks), std::vector<Mask>>);
  static_assert(std::is_same_v<decltype(Sequence::positions), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Sequence::outputs), std::optional<std::vector<int64_t>>>);
  static_assert(std::is_same_v<decltype(Sequence::averages), bool>);
  static_assert(std::is_same_v<decltype(Sequence::cache), KvCache *>);
  static_assert(std::is_same_v<decltype(Sequence::on_layer), std::function<void (int64_t, ConstMatrix)>>);
  static_assert(std::is_same_v<decltype(Sequence::on_attention), std::function<void (int64_t, ConstHeads)>>);
  static_assert(std::is_same_v<decltype(Sequence::query_masks), std::vector<Mask>>);
  static_assert(std::is_same_v<decltype(Sequence::segments), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Sequence::memory), Memory *>);
  }
  pool(release::given<Sequence &>(), release::given<Pooling>());
  check_predicts_tokens(release::given<const ModelConfig &>(), release::given<std::string_view>());
  {
  release::wanted<Model>(Model::load(release::given<const std::string &>()));
  release::wanted<Model>(Model::load(release::given<const std::string &>(), release::given<const Observer &>()));
  release::wanted<const ModelConfig &>(release::given<const Model&>().config());
  release::wanted<Tensor>(release::given<const Model&>().hidden(release::given<std::span<const Sequence>>()));
  release::wanted<Tensor>(release::given<const Model&>().head(release::given<const Tensor &>()));
  release::given<const Model&>().head(release::given<ConstMatrix>(), release::given<Matrix>());
  release::wanted<Tensor>(release::given<const Model&>().logits(release::given<std::span<const Token>>()));
  release::wanted<Tensor>(release::given<const Model&>().logits(release::given<std::span<const Token>>(), release::given<const std::optional<Mask> &>()));
  }
} }

namespace grille::text { void use_15() {
  {
  (void)DecodeState{release::given<bool>(), release::given<bool>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(DecodeState::has_tokens), bool>);
  static_assert(std::is_same_v<decltype(DecodeState::has_text), bool>);
  static_assert(std::is_same_v<decltype(DecodeState::stripped), int64_t>);
  }
} }

namespace grille { void use_16() {
  {
  (void)ByteRange{release::given<size_t>(), release::given<size_t>()};
  static_assert(std::is_same_v<decltype(ByteRange::begin), size_t>);
  static_assert(std::is_same_v<decltype(ByteRange::end), size_t>);
  }
  {
  (void)EncodeOptions{release::given<bool>(), release::given<std::vector<ByteRange>>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(EncodeOptions::add_special_tokens), bool>);
  static_assert(std::is_same_v<decltype(EncodeOptions::literal), std::vector<ByteRange>>);
  static_assert(std::is_same_v<decltype(EncodeOptions::all_literal), bool>);
  }
  {
  (void)SpecialTokens{release::given<std::optional<Token>>(), release::given<std::optional<Token>>(), release::given<std::optional<Token>>(), release::given<std::vector<Token>>(), release::given<std::vector<Token>>(), release::given<std::optional<Token>>()};
  static_assert(std::is_same_v<decltype(SpecialTokens::bos), std::optional<Token>>);
  static_assert(std::is_same_v<decltype(SpecialTokens::eos), std::optional<Token>>);
  static_assert(std::is_same_v<decltype(SpecialTokens::pad), std::optional<Token>>);
  static_assert(std::is_same_v<decltype(SpecialTokens::prefix), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(SpecialTokens::suffix), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(SpecialTokens::mask), std::optional<Token>>);
  }
  {
  release::wanted<Tokenizer>(Tokenizer::load(release::given<const std::string &>()));
  release::wanted<Tokenizer>(Tokenizer::load(release::given<const std::string &>(), release::given<const Observer &>()));
  release::wanted<std::vector<Token>>(release::given<const Tokenizer&>().encode(release::given<std::string_view>()));
  release::wanted<std::vector<Token>>(release::given<const Tokenizer&>().encode(release::given<std::string_view>(), release::given<const EncodeOptions &>()));
  release::wanted<std::string>(release::given<const Tokenizer&>().decode(release::given<std::span<const Token>>()));
  release::wanted<std::string>(release::given<const Tokenizer&>().decode(release::given<std::span<const Token>>(), release::given<bool>()));
  release::wanted<int64_t>(release::given<const Tokenizer&>().vocab_size());
  release::wanted<const SpecialTokens &>(release::given<const Tokenizer&>().special());
  release::wanted<bool>(release::given<const Tokenizer&>().is_special(release::given<Token>()));
  }
  {
  (void)TextStream(release::given<Tokenizer>(), release::given<std::span<const Token>>());
  release::wanted<std::string>(release::given<TextStream&>().push(release::given<Token>()));
  release::wanted<std::string>(release::given<TextStream&>().finish());
  }
} }

namespace grille { void use_17() {
  {
  (void)LanguageModel{release::given<Model>(), release::given<Tokenizer>()};
  static_assert(std::is_same_v<decltype(LanguageModel::model), Model>);
  static_assert(std::is_same_v<decltype(LanguageModel::tokenizer), Tokenizer>);
  release::wanted<LanguageModel>(LanguageModel::load(release::given<const std::string &>()));
  release::wanted<LanguageModel>(LanguageModel::load(release::given<const std::string &>(), release::given<const std::string &>(), release::given<const Observer &>()));
  }
  release::wanted<std::string>(find_tokenizer(release::given<const std::string &>()));
} }

namespace grille::audit { void use_18() {
  {
  (void)ModelSetting{release::given<std::string>(), release::given<std::optional<Mask>>(), release::given<std::optional<Mask>>(), release::given<std::optional<Token>>()};
  static_assert(std::is_same_v<decltype(ModelSetting::source), std::string>);
  static_assert(std::is_same_v<decltype(ModelSetting::mask), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(ModelSetting::declared), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(ModelSetting::mask_token), std::optional<Token>>);
  }
  release::wanted<std::unique_ptr<Subject>>(subject_of(release::given<Model>(), release::given<ModelSetting>()));
  release::wanted<std::unique_ptr<Subject>>(subject_of(release::given<Model>(), release::given<ModelSetting>(), release::given<const Observer &>()));
  release::wanted<std::unique_ptr<Subject>>(subject_of(release::given<const LanguageModel &>(), release::given<ModelSetting>()));
  release::wanted<std::unique_ptr<Subject>>(subject_of(release::given<const LanguageModel &>(), release::given<ModelSetting>(), release::given<const Observer &>()));
} }

namespace grille { void use_19() {
  {
  (void)ContainerLimits{release::given<std::optional<double>>(), release::given<std::optional<double>>()};
  static_assert(std::is_same_v<decltype(ContainerLimits::cores), std::optional<double>>);
  static_assert(std::is_same_v<decltype(ContainerLimits::bytes), std::optional<double>>);
  }
  release::wanted<ContainerLimits>(read_container_limits());
  release::wanted<ContainerLimits>(read_container_limits(release::given<const std::filesystem::path &>()));
  release::wanted<double>(usable_memory());
  check_fits(release::given<double>(), release::given<std::string_view>());
  check_fits(release::given<double>(), release::given<std::string_view>(), release::given<std::string_view>());
} }

namespace grille { void use_20() {
  {
  (void)Random(release::given<uint64_t>());
  release::wanted<uint64_t>(release::given<Random&>().bits());
  release::wanted<double>(release::given<Random&>().uniform());
  release::wanted<int64_t>(release::given<Random&>().between(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<double>(release::given<Random&>().normal());
  }
  shuffle(release::given<std::span<int64_t>>(), release::given<Random &>());
  release::wanted<uint64_t>(mix(release::given<uint64_t>(), release::given<uint64_t>()));
} }

namespace grille { void use_21() {
  release::wanted<int>(thread_count());
  set_thread_count(release::given<int64_t>());
  unbind_thread();
  {
  (void)InterruptScope(release::given<std::function<void ()>>());
  }
  poll_interrupt();
  parallel_for(release::given<int64_t>(), release::given<const std::function<void (int64_t)> &>());
  parallel_ranges(release::given<int64_t>(), release::given<int64_t>(), release::given<const std::function<void (int64_t, int64_t)> &>());
} }

namespace grille { void use_22() {
  {
  (void)Estimate{release::given<double>(), release::given<std::optional<double>>()};
  static_assert(std::is_same_v<decltype(Estimate::value), double>);
  static_assert(std::is_same_v<decltype(Estimate::standard_error), std::optional<double>>);
  }
  release::wanted<std::optional<Estimate>>(mean_of(release::given<std::span<const double>>()));
  release::wanted<std::optional<Estimate>>(perplexity_of(release::given<std::span<const double>>()));
  release::wanted<std::pair<double, double>>(wilson_interval(release::given<double>(), release::given<int64_t>()));
  {
  (void)Accuracy{release::given<int64_t>(), release::given<int64_t>(), release::given<double>(), release::given<double>(), release::given<double>(), release::given<int>(), release::given<double>(), release::given<std::vector<std::vector<int64_t>>>()};
  static_assert(std::is_same_v<decltype(Accuracy::labelled), int64_t>);
  static_assert(std::is_same_v<decltype(Accuracy::correct), int64_t>);
  static_assert(std::is_same_v<decltype(Accuracy::value), double>);
  static_assert(std::is_same_v<decltype(Accuracy::low), double>);
  static_assert(std::is_same_v<decltype(Accuracy::high), double>);
  static_assert(std::is_same_v<decltype(Accuracy::majority_label), int>);
  static_assert(std::is_same_v<decltype(Accuracy::majority_baseline), double>);
  static_assert(std::is_same_v<decltype(Accuracy::confusion), std::vector<std::vector<int64_t>>>);
  }
  release::wanted<std::optional<Accuracy>>(measure_accuracy(release::given<std::span<const int>>(), release::given<std::span<const std::optional<int>>>(), release::given<int>()));
  release::wanted<std::optional<Accuracy>>(measure_accuracy(release::given<std::span<const int>>(), release::given<std::span<const std::optional<int>>>(), release::given<int>(), release::given<const Observer &>()));
} }

namespace grille { void use_23() {
  {
  (void)Choice{release::given<std::vector<Token>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Choice::tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(Choice::first_scored), int64_t>);
  }
  static_assert(std::is_same_v<Question, std::vector<Choice>>);
  release::wanted<Token>(start_token(release::given<const LanguageModel &>()));
  release::wanted<Question>(question_of(release::given<const LanguageModel &>(), release::given<std::string_view>(), release::given<std::span<const std::string>>()));
  static_assert(static_cast<int>(Padding::removed) == 0);
  static_assert(static_cast<int>(Padding::masked) == 1);
  static_assert(static_cast<int>(Padding::attended) == 2);
  static_assert(static_cast<int>(Side::left) == 0);
  static_assert(static_cast<int>(Side::right) == 1);
  {
  (void)ScoreOptions{release::given<std::optional<Mask>>(), release::given<Padding>(), release::given<std::optional<int64_t>>(), release::given<std::optional<Side>>(), release::given<Token>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(ScoreOptions::mask), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(ScoreOptions::padding), Padding>);
  static_assert(std::is_same_v<decltype(ScoreOptions::batch_size), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(ScoreOptions::pad_side), std::optional<Side>>);
  static_assert(std::is_same_v<decltype(ScoreOptions::pad), Token>);
  static_assert(std::is_same_v<decltype(ScoreOptions::shares), bool>);
  }
  {
  (void)ChoiceScore{release::given<std::vector<double>>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(ChoiceScore::tokens), std::vector<double>>);
  static_assert(std::is_same_v<decltype(ChoiceScore::is_greedy), bool>);
  release::wanted<double>(release::given<const ChoiceScore&>().total());
  }
  release::wanted<std::vector<std::vector<double>>>(score(release::given<const Model &>(), release::given<std::span<const Question>>()));
  release::wanted<std::vector<std::vector<double>>>(score(release::given<const Model &>(), release::given<std::span<const Question>>(), release::given<const ScoreOptions &>(), release::given<const Observer &>()));
  release::wanted<std::vector<std::vector<ChoiceScore>>>(score_tokens(release::given<const Model &>(), release::given<std::span<const Question>>()));
  release::wanted<std::vector<std::vector<ChoiceScore>>>(score_tokens(release::given<const Model &>(), release::given<std::span<const Question>>(), release::given<const ScoreOptions &>(), release::given<const Observer &>()));
} }

namespace grille::io { void use_24() {
  {
  (void)Example{release::given<std::string>(), release::given<std::optional<std::string>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Example::text), std::string>);
  static_assert(std::is_same_v<decltype(Example::label), std::optional<std::string>>);
  static_assert(std::is_same_v<decltype(Example::line), int64_t>);
  }
  {
  (void)DataOptions{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(DataOptions::format), std::string>);
  static_assert(std::is_same_v<decltype(DataOptions::text_column), std::string>);
  static_assert(std::is_same_v<decltype(DataOptions::label_column), std::string>);
  static_assert(std::is_same_v<decltype(DataOptions::encoding), std::string>);
  static_assert(std::is_same_v<decltype(DataOptions::uses_labels), bool>);
  }
  release::wanted<std::vector<Example>>(read_examples(release::given<const std::filesystem::path &>()));
  release::wanted<std::vector<Example>>(read_examples(release::given<const std::filesystem::path &>(), release::given<const DataOptions &>(), release::given<const Observer &>()));
  release::wanted<std::vector<std::string>>(read_label_names(release::given<const std::string &>()));
  release::wanted<std::vector<std::string>>(read_label_names(release::given<const std::string &>(), release::given<const std::string &>()));
  release::wanted<std::string>(loose_form(release::given<const std::string &>()));
  {
  (void)Labels{release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>()};
  static_assert(std::is_same_v<decltype(Labels::names), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Labels::values), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Labels::trained_values), std::vector<std::string>>);
  }
  release::wanted<std::vector<std::optional<int>>>(gold_labels(release::given<std::span<const Example>>(), release::given<const Labels &>(), release::given<const std::filesystem::path &>()));
  release::wanted<std::vector<std::optional<int>>>(gold_labels(release::given<std::span<const Example>>(), release::given<const Labels &>(), release::given<const std::filesystem::path &>(), release::given<const Observer &>()));
} }

namespace grille { void use_25() {
  {
  (void)ClassifyOptions{release::given<std::vector<std::string>>(), release::given<std::string>(), release::given<std::optional<Mask>>(), release::given<Padding>(), release::given<std::optional<int64_t>>(), release::given<std::optional<Side>>()};
  static_assert(std::is_same_v<decltype(ClassifyOptions::labels), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(ClassifyOptions::prompt_template), std::string>);
  static_assert(std::is_same_v<decltype(ClassifyOptions::mask), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(ClassifyOptions::padding), Padding>);
  static_assert(std::is_same_v<decltype(ClassifyOptions::batch_size), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(ClassifyOptions::pad_side), std::optional<Side>>);
  }
  {
  (void)Classification{release::given<std::vector<int>>(), release::given<std::vector<std::vector<double>>>(), release::given<std::vector<int64_t>>(), release::given<std::vector<std::string>>()};
  static_assert(std::is_same_v<decltype(Classification::predictions), std::vector<int>>);
  static_assert(std::is_same_v<decltype(Classification::scores), std::vector<std::vector<double>>>);
  static_assert(std::is_same_v<decltype(Classification::cut), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Classification::labels), std::vector<std::string>>);
  }
  check(release::given<const ClassifyOptions &>());
  release::wanted<Classification>(classify(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>(), release::given<const ClassifyOptions &>()));
  release::wanted<Classification>(classify(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>(), release::given<const ClassifyOptions &>(), release::given<const Observer &>()));
  release::wanted<io::Labels>(labels_for(release::given<const ModelConfig &>(), release::given<std::vector<std::string>>()));
  release::wanted<io::Labels>(labels_for(release::given<const ModelConfig &>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>()));
  release::wanted<std::string>(fill_template(release::given<std::string_view>(), release::given<std::string_view>()));
} }

namespace grille { void use_26() {
  {
  (void)FillOptions{release::given<int64_t>(), release::given<std::optional<Mask>>()};
  static_assert(std::is_same_v<decltype(FillOptions::top_k), int64_t>);
  static_assert(std::is_same_v<decltype(FillOptions::mask), std::optional<Mask>>);
  }
  {
  using Candidate = Filling::Candidate;
  (void)Filling{release::given<std::vector<std::vector<Candidate>>>(), release::given<std::string>()};
  {
  (void)Filling::Candidate{release::given<Token>(), release::given<std::string>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(Filling::Candidate::id), Token>);
  static_assert(std::is_same_v<decltype(Filling::Candidate::token), std::string>);
  static_assert(std::is_same_v<decltype(Filling::Candidate::probability), double>);
  }
  static_assert(std::is_same_v<decltype(Filling::blanks), std::vector<std::vector<Candidate>>>);
  static_assert(std::is_same_v<decltype(Filling::text), std::string>);
  }
  release::wanted<Filling>(fill(release::given<const LanguageModel &>(), release::given<std::string_view>()));
  release::wanted<Filling>(fill(release::given<const LanguageModel &>(), release::given<std::string_view>(), release::given<const FillOptions &>(), release::given<const Observer &>()));
  {
  (void)ClozeOptions{release::given<std::optional<int64_t>>(), release::given<std::optional<int64_t>>(), release::given<std::optional<Mask>>()};
  static_assert(std::is_same_v<decltype(ClozeOptions::length), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(ClozeOptions::most_tokens), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(ClozeOptions::mask), std::optional<Mask>>);
  }
  {
  (void)Cloze{release::given<int64_t>(), release::given<std::vector<double>>(), release::given<std::vector<int64_t>>()};
  static_assert(std::is_same_v<decltype(Cloze::length), int64_t>);
  static_assert(std::is_same_v<decltype(Cloze::losses), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Cloze::ranks), std::vector<int64_t>>);
  release::wanted<std::vector<double>>(release::given<const Cloze&>().hits(release::given<int64_t>()));
  }
  check_cloze(release::given<const ModelConfig &>(), release::given<const ClozeOptions &>());
  release::wanted<Cloze>(measure_cloze(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>()));
  release::wanted<Cloze>(measure_cloze(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>(), release::given<const ClozeOptions &>(), release::given<const Observer &>()));
} }

namespace grille { void use_27() {
  static_assert(static_cast<int>(BosRule::document) == 0);
  static_assert(static_cast<int>(BosRule::window) == 1);
  static_assert(static_cast<int>(BosRule::none) == 2);
  release::wanted<std::string_view>(to_string(release::given<BosRule>()));
  {
  (void)PerplexityOptions{release::given<std::optional<int64_t>>(), release::given<std::optional<int64_t>>(), release::given<BosRule>(), release::given<std::optional<int64_t>>(), release::given<std::optional<Mask>>()};
  static_assert(std::is_same_v<decltype(PerplexityOptions::length), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(PerplexityOptions::stride), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(PerplexityOptions::bos), BosRule>);
  static_assert(std::is_same_v<decltype(PerplexityOptions::most_windows), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(PerplexityOptions::mask), std::optional<Mask>>);
  }
  {
  (void)Perplexity{release::given<int64_t>(), release::given<int64_t>(), release::given<BosRule>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<double>(), release::given<std::optional<double>>(), release::given<std::vector<double>>(), release::given<std::vector<double>>(), release::given<std::vector<int64_t>>()};
  static_assert(std::is_same_v<decltype(Perplexity::length), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::stride), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::bos), BosRule>);
  static_assert(std::is_same_v<decltype(Perplexity::unscored), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::windows), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::tokens), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::words), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::bytes), int64_t>);
  static_assert(std::is_same_v<decltype(Perplexity::total_loss), double>);
  static_assert(std::is_same_v<decltype(Perplexity::loss_standard_error), std::optional<double>>);
  static_assert(std::is_same_v<decltype(Perplexity::deviations), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Perplexity::loss_by_position), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Perplexity::tokens_by_position), std::vector<int64_t>>);
  release::wanted<double>(release::given<const Perplexity&>().bits_per_byte());
  release::wanted<double>(release::given<const Perplexity&>().word_loss());
  release::wanted<double>(release::given<const Perplexity&>().loss());
  }
  check_perplexity(release::given<const ModelConfig &>(), release::given<const PerplexityOptions &>());
  release::wanted<Perplexity>(measure_perplexity(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>()));
  release::wanted<Perplexity>(measure_perplexity(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>(), release::given<const PerplexityOptions &>(), release::given<const Observer &>()));
} }

namespace grille { void use_28() {
  (void)task_names;
  {
  (void)TaskChoice{release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(TaskChoice::context), std::string>);
  static_assert(std::is_same_v<decltype(TaskChoice::continuation), std::string>);
  }
  {
  (void)TaskItem{release::given<std::vector<TaskChoice>>(), release::given<std::optional<int>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(TaskItem::choices), std::vector<TaskChoice>>);
  static_assert(std::is_same_v<decltype(TaskItem::gold), std::optional<int>>);
  static_assert(std::is_same_v<decltype(TaskItem::line), int64_t>);
  }
  {
  (void)TaskFileOptions{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(TaskFileOptions::labels), std::string>);
  static_assert(std::is_same_v<decltype(TaskFileOptions::encoding), std::string>);
  static_assert(std::is_same_v<decltype(TaskFileOptions::format), std::string>);
  static_assert(std::is_same_v<decltype(TaskFileOptions::text_column), std::string>);
  }
  release::wanted<std::vector<TaskItem>>(read_task(release::given<std::string_view>(), release::given<const std::filesystem::path &>()));
  release::wanted<std::vector<TaskItem>>(read_task(release::given<std::string_view>(), release::given<const std::filesystem::path &>(), release::given<const TaskFileOptions &>(), release::given<const Observer &>()));
  {
  (void)ItemResult{release::given<std::vector<double>>(), release::given<int>(), release::given<int>(), release::given<std::optional<bool>>(), release::given<std::optional<bool>>()};
  static_assert(std::is_same_v<decltype(ItemResult::scores), std::vector<double>>);
  static_assert(std::is_same_v<decltype(ItemResult::prediction), int>);
  static_assert(std::is_same_v<decltype(ItemResult::prediction_norm), int>);
  static_assert(std::is_same_v<decltype(ItemResult::correct), std::optional<bool>>);
  static_assert(std::is_same_v<decltype(ItemResult::correct_norm), std::optional<bool>>);
  }
  {
  (void)TaskResult{release::given<std::vector<ItemResult>>(), release::given<std::optional<Estimate>>(), release::given<std::optional<Estimate>>(), release::given<std::optional<Estimate>>()};
  static_assert(std::is_same_v<decltype(TaskResult::items), std::vector<ItemResult>>);
  static_assert(std::is_same_v<decltype(TaskResult::acc), std::optional<Estimate>>);
  static_assert(std::is_same_v<decltype(TaskResult::acc_norm), std::optional<Estimate>>);
  static_assert(std::is_same_v<decltype(TaskResult::perplexity), std::optional<Estimate>>);
  }
  release::wanted<TaskResult>(evaluate(release::given<const LanguageModel &>(), release::given<std::span<const TaskItem>>()));
  release::wanted<TaskResult>(evaluate(release::given<const LanguageModel &>(), release::given<std::span<const TaskItem>>(), release::given<const ScoreOptions &>(), release::given<const Observer &>()));
} }

namespace grille { void use_29() {
  {
  (void)EvaluationOptions{release::given<std::string>(), release::given<std::string>(), release::given<std::optional<int64_t>>(), release::given<std::optional<Mask>>(), release::given<std::string>(), release::given<std::optional<int64_t>>(), release::given<std::optional<int64_t>>(), release::given<std::string>(), release::given<bool>(), release::given<std::string>(), release::given<std::string>(), release::given<std::optional<std::string>>(), release::given<std::string>(), release::given<std::optional<int64_t>>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(EvaluationOptions::task), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::data), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::limit), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::mask), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::encoding), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::length), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::stride), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::bos), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::by_position), bool>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::format), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::text_column), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::separator), std::optional<std::string>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::labels), std::string>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::batch_size), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(EvaluationOptions::unshared), bool>);
  release::wanted<bool>(release::given<const EvaluationOptions&>().reads_text());
  }
  {
  using Result = Evaluation::Result;
  static_assert(std::is_same_v<Evaluation::Result, std::variant<Perplexity, TaskResult, Cloze>>);
  (void)Evaluation(release::given<EvaluationOptions>());
  (void)Evaluation(release::given<EvaluationOptions>(), release::given<const Observer &>());
  release::wanted<const EvaluationOptions &>(release::given<const Evaluation&>().options());
  release::wanted<const std::vector<TaskItem> &>(release::given<const Evaluation&>().items());
  release::given<const Evaluation&>().check(release::given<const ModelConfig &>());
  release::wanted<Result>(release::given<const Evaluation&>().run(release::given<const LanguageModel &>()));
  release::wanted<Result>(release::given<const Evaluation&>().run(release::given<const LanguageModel &>(), release::given<const Observer &>()));
  }
} }

namespace grille { void use_30() {
  {
  (void)Sampling{release::given<double>(), release::given<int64_t>(), release::given<double>(), release::given<double>(), release::given<uint64_t>()};
  static_assert(std::is_same_v<decltype(Sampling::temperature), double>);
  static_assert(std::is_same_v<decltype(Sampling::top_k), int64_t>);
  static_assert(std::is_same_v<decltype(Sampling::top_p), double>);
  static_assert(std::is_same_v<decltype(Sampling::min_p), double>);
  static_assert(std::is_same_v<decltype(Sampling::seed), uint64_t>);
  }
  {
  using Candidate = Sampler::Candidate;
  {
  (void)Sampler::Candidate{release::given<Token>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(Sampler::Candidate::token), Token>);
  static_assert(std::is_same_v<decltype(Sampler::Candidate::weight), double>);
  }
  (void)Sampler(release::given<const Sampling &>());
  release::wanted<std::vector<Candidate>>(release::given<const Sampler&>().candidates(release::given<std::span<const float>>()));
  release::wanted<Token>(release::given<Sampler&>().pick(release::given<std::span<const float>>()));
  }
} }

namespace grille { void use_31() {
  {
  (void)GenerateOptions{release::given<int64_t>(), release::given<Sampling>(), release::given<std::optional<Mask>>(), release::given<bool>(), release::given<bool>(), release::given<std::function<void (std::string_view)>>(), release::given<std::vector<std::string>>(), release::given<CountPositions>(), release::given<int64_t>(), release::given<bool>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(GenerateOptions::max_tokens), int64_t>);
  static_assert(std::is_same_v<decltype(GenerateOptions::sampling), Sampling>);
  static_assert(std::is_same_v<decltype(GenerateOptions::mask), std::optional<Mask>>);
  static_assert(std::is_same_v<decltype(GenerateOptions::use_cache), bool>);
  static_assert(std::is_same_v<decltype(GenerateOptions::ignore_eos), bool>);
  static_assert(std::is_same_v<decltype(GenerateOptions::on_text), std::function<void (std::string_view)>>);
  static_assert(std::is_same_v<decltype(GenerateOptions::stop), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(GenerateOptions::positions), CountPositions>);
  static_assert(std::is_same_v<decltype(GenerateOptions::batch_size), int64_t>);
  static_assert(std::is_same_v<decltype(GenerateOptions::keeps_output), bool>);
  static_assert(std::is_same_v<decltype(GenerateOptions::literal), bool>);
  }
  {
  using Stop = Generation::Stop;
  (void)Generation{release::given<std::string>(), release::given<std::vector<Token>>(), release::given<Stop>(), release::given<int64_t>(), release::given<int64_t>(), release::given<double>(), release::given<double>()};
  static_assert(static_cast<int>(Generation::Stop::max_tokens) == 0);
  static_assert(static_cast<int>(Generation::Stop::eos) == 1);
  static_assert(static_cast<int>(Generation::Stop::context) == 2);
  static_assert(static_cast<int>(Generation::Stop::text) == 3);
  static_assert(std::is_same_v<decltype(Generation::text), std::string>);
  static_assert(std::is_same_v<decltype(Generation::tokens), std::vector<Token>>);
  static_assert(std::is_same_v<decltype(Generation::stop), Stop>);
  static_assert(std::is_same_v<decltype(Generation::prompt_tokens), int64_t>);
  static_assert(std::is_same_v<decltype(Generation::computed_tokens), int64_t>);
  static_assert(std::is_same_v<decltype(Generation::prompt_seconds), double>);
  static_assert(std::is_same_v<decltype(Generation::decode_seconds), double>);
  }
  release::wanted<std::string_view>(to_string(release::given<Generation::Stop>()));
  release::wanted<Generation>(generate(release::given<const LanguageModel &>(), release::given<std::string_view>()));
  release::wanted<Generation>(generate(release::given<const LanguageModel &>(), release::given<std::string_view>(), release::given<const GenerateOptions &>(), release::given<const Observer &>()));
  release::wanted<std::vector<Generation>>(generate(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>()));
  release::wanted<std::vector<Generation>>(generate(release::given<const LanguageModel &>(), release::given<std::span<const std::string>>(), release::given<const GenerateOptions &>(), release::given<const Observer &>()));
} }

namespace grille { void use_32() {
  release::wanted<std::vector<std::vector<int>>>(tag(release::given<const LanguageModel &>(), release::given<std::span<const std::vector<std::string>>>()));
  release::wanted<std::vector<std::vector<int>>>(tag(release::given<const LanguageModel &>(), release::given<std::span<const std::vector<std::string>>>(), release::given<const std::optional<Mask> &>(), release::given<const Observer &>()));
} }

namespace grille::io { void use_33() {
  {
  (void)ModelFiles(release::given<std::string>());
  (void)ModelFiles(release::given<std::string>(), release::given<Observer>());
  release::wanted<const std::string &>(release::given<const ModelFiles&>().name());
  release::wanted<std::optional<std::filesystem::path>>(release::given<const ModelFiles&>().find(release::given<std::string_view>()));
  release::wanted<std::filesystem::path>(release::given<const ModelFiles&>().require(release::given<std::string_view>()));
  }
} }

namespace grille::io { void use_34() {
  static_assert(std::is_same_v<TensorMap, std::map<std::string, Tensor>>);
  {
  (void)Weights{release::given<TensorMap>(), release::given<std::map<std::string, std::string>>()};
  static_assert(std::is_same_v<decltype(Weights::tensors), TensorMap>);
  static_assert(std::is_same_v<decltype(Weights::unsupported), std::map<std::string, std::string>>);
  }
  release::wanted<Weights>(read_weights(release::given<const ModelFiles &>()));
  {
  (void)Llama2cArgs{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(Llama2cArgs::dim), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::hidden_dim), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::layers), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::heads), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::kv_heads), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::vocab_size), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::max_length), int64_t>);
  static_assert(std::is_same_v<decltype(Llama2cArgs::norm_epsilon), double>);
  }
  {
  (void)Llama2cCheckpoint{release::given<Llama2cArgs>(), release::given<Weights>()};
  static_assert(std::is_same_v<decltype(Llama2cCheckpoint::args), Llama2cArgs>);
  static_assert(std::is_same_v<decltype(Llama2cCheckpoint::weights), Weights>);
  }
  release::wanted<Llama2cCheckpoint>(read_llama2c(release::given<const std::filesystem::path &>()));
} }

namespace grille::io { void use_35() {
  {
  (void)CorpusOptions{release::given<DataOptions>(), release::given<std::optional<std::string>>()};
  static_assert(std::is_same_v<decltype(CorpusOptions::data), DataOptions>);
  static_assert(std::is_same_v<decltype(CorpusOptions::separator), std::optional<std::string>>);
  }
  for_each_passage(release::given<const std::filesystem::path &>(), release::given<const CorpusOptions &>(), release::given<const Observer &>(), release::given<const std::function<void (std::string_view, bool)> &>());
  {
  (void)TaggedWords{release::given<std::vector<std::string>>(), release::given<std::vector<std::optional<std::string>>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(TaggedWords::words), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(TaggedWords::labels), std::vector<std::optional<std::string>>>);
  static_assert(std::is_same_v<decltype(TaggedWords::line), int64_t>);
  }
  for_each_tagged(release::given<const std::filesystem::path &>(), release::given<const DataOptions &>(), release::given<const Observer &>(), release::given<const std::function<void (const TaggedWords &)> &>());
  for_each_tagged(release::given<const std::filesystem::path &>(), release::given<const DataOptions &>(), release::given<const Observer &>(), release::given<const std::function<void (const TaggedWords &)> &>(), release::given<bool>());
  release::wanted<std::vector<std::string>>(words_of(release::given<std::string_view>()));
} }

namespace grille::io { void use_36() {
  release::wanted<std::string>(read_file(release::given<const std::filesystem::path &>()));
  release::wanted<std::string>(read_file(release::given<const std::filesystem::path &>(), release::given<int64_t>()));
  write_file(release::given<const std::filesystem::path &>(), release::given<std::string_view>());
  write_file(release::given<const std::filesystem::path &>(), release::given<std::span<const std::string_view>>());
  release::wanted<std::string>(extension_of(release::given<const std::filesystem::path &>()));
  check_writable(release::given<const std::filesystem::path &>());
  check_not_an_input(release::given<const std::filesystem::path &>(), release::given<const std::filesystem::path &>());
} }

namespace grille::io { void use_37() {
  release::wanted<BoolArray>(read_npy_mask(release::given<const std::filesystem::path &>()));
} }

namespace grille { void use_38() {
  release::wanted<double>(measure_fma_peak());
} }

namespace grille { void use_39() {
  release::wanted<std::vector<std::string>>(simd_targets());
  release::wanted<std::string>(simd_target());
  use_simd_target(release::given<std::string_view>());
} }

namespace grille { void use_40() {
  {
  (void)BlockMap{release::given<Shape>(), release::given<std::vector<int32_t>>(), release::given<BoolArray>()};
  (void)BlockMap::hidden;
  (void)BlockMap::visible;
  static_assert(std::is_same_v<decltype(BlockMap::shape), Shape>);
  static_assert(std::is_same_v<decltype(BlockMap::kinds), std::vector<int32_t>>);
  static_assert(std::is_same_v<decltype(BlockMap::patterns), BoolArray>);
  }
  release::wanted<BlockMap>(map_blocks(release::given<const Mask &>(), release::given<const Extent &>(), release::given<int64_t>()));
} }

namespace grille::masks { void use_41() {
  {
  (void)Lists(release::given<std::initializer_list<int64_t>>());
  (void)Lists(release::given<std::vector<int64_t>>());
  (void)Lists(release::given<std::initializer_list<std::initializer_list<int64_t>>>());
  (void)Lists(release::given<std::vector<std::vector<int64_t>>>());
  release::wanted<const std::vector<int64_t> &>(release::given<const Lists&>().row(release::given<int64_t>()));
  static_assert(std::is_same_v<decltype(Lists::rows), std::vector<std::vector<int64_t>>>);
  static_assert(std::is_same_v<decltype(Lists::per_row), bool>);
  }
  release::wanted<Mask>(full());
  release::wanted<Mask>(causal());
  release::wanted<Mask>(diagonal());
  release::wanted<Mask>(window(release::given<int64_t>()));
  release::wanted<Mask>(band(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<Mask>(dilated(release::given<int64_t>()));
  release::wanted<Mask>(prefix(release::given<int64_t>()));
  release::wanted<Mask>(global_tokens(release::given<std::vector<int64_t>>()));
  release::wanted<Mask>(chunks(release::given<int64_t>()));
  release::wanted<Mask>(block_causal(release::given<int64_t>()));
  release::wanted<Mask>(neighborhood(release::given<std::array<int64_t, 2>>(), release::given<std::array<int64_t, 2>>()));
  release::wanted<Mask>(documents(release::given<Lists>()));
  release::wanted<Mask>(documents(release::given<Lists>(), release::given<const Mask &>()));
  release::wanted<Mask>(padding(release::given<Lists>()));
  release::wanted<Mask>(tree(release::given<Lists>()));
  release::wanted<Mask>(order(release::given<Lists>()));
  release::wanted<Mask>(order(release::given<Lists>(), release::given<bool>()));
  release::wanted<Mask>(columns(release::given<Lists>(), release::given<Lists>()));
  release::wanted<Mask>(blocks(release::given<int64_t>(), release::given<const Mask &>()));
  release::wanted<Mask>(block_diffusion(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<Mask>(per_head(release::given<std::vector<Mask>>()));
  release::wanted<Mask>(matrix(release::given<const BoolArray &>()));
  release::wanted<Mask>(matrix(release::given<const BoolArray &>(), release::given<std::string>()));
  release::wanted<Mask>(matrix(release::given<const Shape &>(), release::given<std::span<const uint8_t>>()));
  release::wanted<Mask>(matrix(release::given<const Shape &>(), release::given<std::span<const uint8_t>>(), release::given<std::string>()));
  static_assert(std::is_same_v<Predicate, std::function<bool (int64_t, int64_t, int64_t, int64_t)>>);
  release::wanted<Mask>(matrix(release::given<Predicate>()));
  {
  (void)RowsFunction{release::given<std::function<void (int64_t, int64_t, int64_t, int64_t, std::span<uint8_t>)>>(), release::given<bool>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(RowsFunction::fill), std::function<void (int64_t, int64_t, int64_t, int64_t, std::span<uint8_t>)>>);
  static_assert(std::is_same_v<decltype(RowsFunction::reads_batch), bool>);
  static_assert(std::is_same_v<decltype(RowsFunction::reads_head), bool>);
  }
  release::wanted<Mask>(matrix(release::given<RowsFunction>()));
} }

namespace grille { void use_42() {
  static_assert(static_cast<int>(Objective::next_token) == 0);
  static_assert(static_cast<int>(Objective::permutation) == 1);
  {
  (void)CheckOptions{release::given<int64_t>(), release::given<int64_t>(), release::given<Objective>(), release::given<int64_t>(), release::given<std::optional<masks::Lists>>(), release::given<std::optional<masks::Lists>>(), release::given<std::optional<masks::Lists>>(), release::given<std::optional<Mask>>()};
  static_assert(std::is_same_v<decltype(CheckOptions::length), int64_t>);
  static_assert(std::is_same_v<decltype(CheckOptions::layers), int64_t>);
  static_assert(std::is_same_v<decltype(CheckOptions::objective), Objective>);
  static_assert(std::is_same_v<decltype(CheckOptions::unscored), int64_t>);
  static_assert(std::is_same_v<decltype(CheckOptions::documents), std::optional<masks::Lists>>);
  static_assert(std::is_same_v<decltype(CheckOptions::padding), std::optional<masks::Lists>>);
  static_assert(std::is_same_v<decltype(CheckOptions::ranks), std::optional<masks::Lists>>);
  static_assert(std::is_same_v<decltype(CheckOptions::query_mask), std::optional<Mask>>);
  }
  {
  (void)Hop{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Hop::reader), int64_t>);
  static_assert(std::is_same_v<decltype(Hop::key), int64_t>);
  static_assert(std::is_same_v<decltype(Hop::layer), int64_t>);
  static_assert(std::is_same_v<decltype(Hop::head), int64_t>);
  }
  {
  (void)Finding{release::given<std::string>(), release::given<std::string>(), release::given<int64_t>(), release::given<int64_t>(), release::given<std::vector<Hop>>()};
  static_assert(std::is_same_v<decltype(Finding::check), std::string>);
  static_assert(std::is_same_v<decltype(Finding::message), std::string>);
  static_assert(std::is_same_v<decltype(Finding::batch_row), int64_t>);
  static_assert(std::is_same_v<decltype(Finding::positions), int64_t>);
  static_assert(std::is_same_v<decltype(Finding::path), std::vector<Hop>>);
  }
  {
  (void)ReceptiveField{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(ReceptiveField::tokens), int64_t>);
  static_assert(std::is_same_v<decltype(ReceptiveField::back), int64_t>);
  static_assert(std::is_same_v<decltype(ReceptiveField::ahead), int64_t>);
  }
  {
  (void)MaskFacts{release::given<std::vector<int64_t>>(), release::given<std::vector<int64_t>>(), release::given<std::vector<ReceptiveField>>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(MaskFacts::empty_rows), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(MaskFacts::unseen_keys), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(MaskFacts::receptive_field), std::vector<ReceptiveField>>);
  static_assert(std::is_same_v<decltype(MaskFacts::cache_exact_from), int64_t>);
  static_assert(std::is_same_v<decltype(MaskFacts::exact_cuts), int64_t>);
  static_assert(std::is_same_v<decltype(MaskFacts::cache_entries), int64_t>);
  }
  {
  (void)MaskReport{release::given<std::vector<std::string>>(), release::given<std::vector<Finding>>(), release::given<std::vector<MaskFacts>>()};
  static_assert(std::is_same_v<decltype(MaskReport::checked), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(MaskReport::findings), std::vector<Finding>>);
  static_assert(std::is_same_v<decltype(MaskReport::facts), std::vector<MaskFacts>>);
  release::wanted<bool>(release::given<const MaskReport&>().ok());
  }
  release::wanted<MaskReport>(check(release::given<std::span<const Mask>>(), release::given<const CheckOptions &>()));
  {
  (void)VisiblePair{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(VisiblePair::batch_row), int64_t>);
  static_assert(std::is_same_v<decltype(VisiblePair::head), int64_t>);
  static_assert(std::is_same_v<decltype(VisiblePair::query), int64_t>);
  static_assert(std::is_same_v<decltype(VisiblePair::key), int64_t>);
  }
  {
  (void)Comparison{release::given<std::optional<VisiblePair>>(), release::given<std::optional<VisiblePair>>()};
  static_assert(std::is_same_v<decltype(Comparison::only_first), std::optional<VisiblePair>>);
  static_assert(std::is_same_v<decltype(Comparison::only_second), std::optional<VisiblePair>>);
  release::wanted<std::string_view>(release::given<const Comparison&>().relation());
  }
  release::wanted<Comparison>(compare(release::given<const Mask &>(), release::given<const Mask &>(), release::given<int64_t>()));
} }

namespace grille { void use_43() {
  static_assert(std::is_same_v<ArrayLoader, std::function<BoolArray (const std::string &)>>);
  {
  (void)MaskSyntaxError(release::given<std::string_view>(), release::given<size_t>(), release::given<std::string_view>());
  release::wanted<size_t>(release::given<const MaskSyntaxError&>().column());
  release::wanted<const std::string &>(release::given<const MaskSyntaxError&>().pointer());
  }
  release::wanted<Mask>(parse_mask(release::given<std::string_view>()));
  release::wanted<Mask>(parse_mask(release::given<std::string_view>(), release::given<const ArrayLoader &>()));
} }

namespace grille { void use_44() {
  {
  (void)MaskPicture{release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<int64_t>(), release::given<std::vector<float>>()};
  static_assert(std::is_same_v<decltype(MaskPicture::batch_row), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::head), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::queries), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::keys), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::cell_side), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::rows), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::columns), int64_t>);
  static_assert(std::is_same_v<decltype(MaskPicture::shares), std::vector<float>>);
  }
  release::wanted<std::vector<MaskPicture>>(picture_mask(release::given<const Mask &>(), release::given<const Extent &>(), release::given<int64_t>()));
} }

namespace grille { void use_45() {
  {
  using Segment = Pattern::Segment;
  using Tile = Pattern::Tile;
  (void)Pattern{release::given<std::vector<Tile>>(), release::given<std::vector<Segment>>(), release::given<std::vector<uint32_t>>(), release::given<std::vector<int32_t>>(), release::given<std::vector<int32_t>>(), release::given<int64_t>(), release::given<int64_t>()};
  (void)Pattern::tile_rows;
  {
  (void)Pattern::Segment{release::given<int32_t>(), release::given<int32_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Pattern::Segment::begin), int32_t>);
  static_assert(std::is_same_v<decltype(Pattern::Segment::end), int32_t>);
  static_assert(std::is_same_v<decltype(Pattern::Segment::first_word), int64_t>);
  }
  {
  (void)Pattern::Tile{release::given<int32_t>(), release::given<int32_t>(), release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Pattern::Tile::first_row), int32_t>);
  static_assert(std::is_same_v<decltype(Pattern::Tile::rows), int32_t>);
  static_assert(std::is_same_v<decltype(Pattern::Tile::first_segment), int64_t>);
  static_assert(std::is_same_v<decltype(Pattern::Tile::end_segment), int64_t>);
  }
  static_assert(std::is_same_v<decltype(Pattern::tiles), std::vector<Tile>>);
  static_assert(std::is_same_v<decltype(Pattern::segments), std::vector<Segment>>);
  static_assert(std::is_same_v<decltype(Pattern::row_bits), std::vector<uint32_t>>);
  static_assert(std::is_same_v<decltype(Pattern::query_at), std::vector<int32_t>>);
  static_assert(std::is_same_v<decltype(Pattern::key_at), std::vector<int32_t>>);
  static_assert(std::is_same_v<decltype(Pattern::visible), int64_t>);
  static_assert(std::is_same_v<decltype(Pattern::computed), int64_t>);
  release::wanted<std::span<const Segment>>(release::given<const Pattern&>().segments_of(release::given<const Tile &>()));
  }
  {
  (void)Plan(release::given<const Mask &>(), release::given<const Extent &>());
  release::wanted<const Pattern &>(release::given<const Plan&>().pattern(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<const Mask &>(release::given<const Plan&>().mask());
  release::wanted<Extent>(release::given<const Plan&>().extent());
  release::wanted<int64_t>(release::given<const Plan&>().queries());
  release::wanted<int64_t>(release::given<const Plan&>().keys());
  release::wanted<int64_t>(release::given<const Plan&>().batch());
  release::wanted<int64_t>(release::given<const Plan&>().heads());
  release::wanted<int64_t>(release::given<const Plan&>().visible());
  release::wanted<int64_t>(release::given<const Plan&>().computed());
  release::wanted<bool>(release::given<const Plan&>().reorders());
  }
} }

namespace grille { void use_46() {
  {
  (void)StableMask{release::given<int64_t>(), release::given<std::vector<double>>()};
  static_assert(std::is_same_v<decltype(StableMask::horizon), int64_t>);
  static_assert(std::is_same_v<decltype(StableMask::gamma), std::vector<double>>);
  }
  {
  (void)ScoreTerms{release::given<std::optional<float>>(), release::given<std::vector<float>>(), release::given<ConstMatrix>(), release::given<StridedOf<const float>>(), release::given<std::vector<float>>(), release::given<std::optional<StableMask>>(), release::given<ConstMatrix>(), release::given<double>(), release::given<uint64_t>(), release::given<std::vector<int64_t>>()};
  static_assert(std::is_same_v<decltype(ScoreTerms::softcap), std::optional<float>>);
  static_assert(std::is_same_v<decltype(ScoreTerms::alibi), std::vector<float>>);
  static_assert(std::is_same_v<decltype(ScoreTerms::relative_bias), ConstMatrix>);
  static_assert(std::is_same_v<decltype(ScoreTerms::bias), StridedOf<const float>>);
  static_assert(std::is_same_v<decltype(ScoreTerms::sinks), std::vector<float>>);
  static_assert(std::is_same_v<decltype(ScoreTerms::stablemask), std::optional<StableMask>>);
  static_assert(std::is_same_v<decltype(ScoreTerms::relative_gain), ConstMatrix>);
  static_assert(std::is_same_v<decltype(ScoreTerms::dropout), double>);
  static_assert(std::is_same_v<decltype(ScoreTerms::seed), uint64_t>);
  static_assert(std::is_same_v<decltype(ScoreTerms::positions), std::vector<int64_t>>);
  }
  {
  (void)TokenTerms(release::given<const ScoreTerms &>(), release::given<const Mask &>(), release::given<const Extent &>());
  static_assert(std::is_same_v<decltype(TokenTerms::query_positions), std::vector<int32_t>>);
  static_assert(std::is_same_v<decltype(TokenTerms::key_positions), std::vector<int32_t>>);
  static_assert(std::is_same_v<decltype(TokenTerms::log_z), std::vector<double>>);
  }
  release::wanted<BoolArray>(dropout_keeps(release::given<const ScoreTerms &>(), release::given<const Extent &>()));
} }

namespace grille { void use_47() {
  {
  (void)AttentionOptions{release::given<std::optional<float>>(), release::given<std::optional<int64_t>>(), release::given<std::vector<int64_t>>(), release::given<ScoreTerms>()};
  static_assert(std::is_same_v<decltype(AttentionOptions::scale), std::optional<float>>);
  static_assert(std::is_same_v<decltype(AttentionOptions::q_offset), std::optional<int64_t>>);
  static_assert(std::is_same_v<decltype(AttentionOptions::q_index), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(AttentionOptions::terms), ScoreTerms>);
  }
  release::wanted<Tensor>(attention(release::given<const Tensor &>(), release::given<const Tensor &>(), release::given<const Tensor &>(), release::given<const Mask &>()));
  release::wanted<Tensor>(attention(release::given<const Tensor &>(), release::given<const Tensor &>(), release::given<const Tensor &>(), release::given<const Mask &>(), release::given<const AttentionOptions &>()));
  {
  (void)AttentionProblem{release::given<const Plan *>(), release::given<ConstHeads>(), release::given<ConstHeads>(), release::given<ConstHeads>(), release::given<Heads>(), release::given<std::optional<float>>(), release::given<const ScoreTerms *>(), release::given<std::span<float>>(), release::given<std::span<float>>(), release::given<std::span<float>>()};
  static_assert(std::is_same_v<decltype(AttentionProblem::plan), const Plan *>);
  static_assert(std::is_same_v<decltype(AttentionProblem::q), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionProblem::k), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionProblem::v), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionProblem::out), Heads>);
  static_assert(std::is_same_v<decltype(AttentionProblem::scale), std::optional<float>>);
  static_assert(std::is_same_v<decltype(AttentionProblem::terms), const ScoreTerms *>);
  static_assert(std::is_same_v<decltype(AttentionProblem::saved), std::span<float>>);
  static_assert(std::is_same_v<decltype(AttentionProblem::lse), std::span<float>>);
  static_assert(std::is_same_v<decltype(AttentionProblem::weights), std::span<float>>);
  }
  attention(release::given<std::span<const AttentionProblem>>());
  {
  (void)AttentionGradients{release::given<ConstHeads>(), release::given<std::span<const float>>(), release::given<Heads>(), release::given<Heads>(), release::given<Heads>(), release::given<std::span<float>>(), release::given<std::span<float>>(), release::given<std::span<float>>(), release::given<std::span<float>>()};
  static_assert(std::is_same_v<decltype(AttentionGradients::out), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionGradients::lse), std::span<const float>>);
  static_assert(std::is_same_v<decltype(AttentionGradients::q), Heads>);
  static_assert(std::is_same_v<decltype(AttentionGradients::k), Heads>);
  static_assert(std::is_same_v<decltype(AttentionGradients::v), Heads>);
  static_assert(std::is_same_v<decltype(AttentionGradients::bias), std::span<float>>);
  static_assert(std::is_same_v<decltype(AttentionGradients::relative_bias), std::span<float>>);
  static_assert(std::is_same_v<decltype(AttentionGradients::relative_gain), std::span<float>>);
  static_assert(std::is_same_v<decltype(AttentionGradients::sinks), std::span<float>>);
  }
  attention_backward(release::given<const AttentionProblem &>(), release::given<const AttentionGradients &>());
} }

namespace grille { void use_48() {
  {
  using Part = Linear::Part;
  {
  (void)Linear::Part{release::given<Tensor>(), release::given<Tensor>(), release::given<bool>(), release::given<int64_t>(), release::given<std::optional<int64_t>>()};
  static_assert(std::is_same_v<decltype(Linear::Part::weight), Tensor>);
  static_assert(std::is_same_v<decltype(Linear::Part::bias), Tensor>);
  static_assert(std::is_same_v<decltype(Linear::Part::transposed), bool>);
  static_assert(std::is_same_v<decltype(Linear::Part::first), int64_t>);
  static_assert(std::is_same_v<decltype(Linear::Part::count), std::optional<int64_t>>);
  }
  (void)Linear();
  (void)Linear(release::given<std::span<const Part>>());
  (void)Linear(release::given<const Part &>());
  release::wanted<int64_t>(release::given<const Linear&>().inputs());
  release::wanted<int64_t>(release::given<const Linear&>().outputs());
  release::given<const Linear&>().apply(release::given<ConstMatrix>(), release::given<Matrix>());
  release::given<const Linear&>().add(release::given<ConstMatrix>(), release::given<Matrix>());
  release::wanted<Linear>(release::given<const Linear&>().with_bias(release::given<std::span<const float>>()));
  release::given<const Linear&>().add_row(release::given<int64_t>(), release::given<std::span<float>>());
  }
} }

namespace grille { void use_49() {
  {
  (void)PairRows{release::given<int64_t>(), release::given<int64_t>(), release::given<std::vector<int32_t>>()};
  static_assert(std::is_same_v<decltype(PairRows::queries), int64_t>);
  static_assert(std::is_same_v<decltype(PairRows::keys), int64_t>);
  static_assert(std::is_same_v<decltype(PairRows::rows), std::vector<int32_t>>);
  }
  add_pair_scores(release::given<Tape &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<int64_t>(), release::given<float>(), release::given<const std::shared_ptr<const std::vector<PairRows>> &>());
} }

namespace grille { void use_50() {
  {
  using Range = Projection::Range;
  (void)Projection{release::given<Weight>(), release::given<Weight>(), release::given<bool>(), release::given<std::vector<Range>>(), release::given<Weight>(), release::given<Weight>(), release::given<float>(), release::given<Linear>()};
  {
  (void)Projection::Range{release::given<int64_t>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Projection::Range::first), int64_t>);
  static_assert(std::is_same_v<decltype(Projection::Range::count), int64_t>);
  }
  static_assert(std::is_same_v<decltype(Projection::weight), Weight>);
  static_assert(std::is_same_v<decltype(Projection::bias), Weight>);
  static_assert(std::is_same_v<decltype(Projection::transposed), bool>);
  static_assert(std::is_same_v<decltype(Projection::ranges), std::vector<Range>>);
  static_assert(std::is_same_v<decltype(Projection::lora_a), Weight>);
  static_assert(std::is_same_v<decltype(Projection::lora_b), Weight>);
  static_assert(std::is_same_v<decltype(Projection::lora_scale), float>);
  static_assert(std::is_same_v<decltype(Projection::packed), Linear>);
  release::wanted<bool>(release::given<const Projection&>().operator bool());
  release::wanted<int64_t>(release::given<const Projection&>().inputs());
  release::wanted<int64_t>(release::given<const Projection&>().outputs());
  release::wanted<Projection>(release::given<const Projection&>().frozen());
  }
  release::wanted<Value>(project(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>()));
  release::wanted<Value>(project(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>(), release::given<const Value &>()));
  add_embeddings(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>(), release::given<std::vector<int64_t>>());
  add_embeddings(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>(), release::given<std::vector<int64_t>>(), release::given<float>());
  {
  (void)Losses{release::given<std::vector<double>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Losses::each), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Losses::correct), int64_t>);
  }
  release::wanted<Losses>(cross_entropy(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>(), release::given<std::span<const int32_t>>()));
  release::wanted<Losses>(cross_entropy(release::given<Tape &>(), release::given<const Value &>(), release::given<const Projection &>(), release::given<std::span<const int32_t>>(), release::given<float>()));
} }

namespace grille { void use_51() {
  {
  (void)AttentionSetting{release::given<int64_t>(), release::given<int64_t>(), release::given<std::optional<float>>(), release::given<std::vector<float>>(), release::given<std::optional<StableMask>>(), release::given<Weight>(), release::given<Weight>(), release::given<std::vector<int64_t>>(), release::given<Weight>()};
  static_assert(std::is_same_v<decltype(AttentionSetting::heads), int64_t>);
  static_assert(std::is_same_v<decltype(AttentionSetting::kv_heads), int64_t>);
  static_assert(std::is_same_v<decltype(AttentionSetting::scale), std::optional<float>>);
  static_assert(std::is_same_v<decltype(AttentionSetting::alibi), std::vector<float>>);
  static_assert(std::is_same_v<decltype(AttentionSetting::stablemask), std::optional<StableMask>>);
  static_assert(std::is_same_v<decltype(AttentionSetting::sinks), Weight>);
  static_assert(std::is_same_v<decltype(AttentionSetting::bucket_bias), Weight>);
  static_assert(std::is_same_v<decltype(AttentionSetting::buckets), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(AttentionSetting::relative_gain), Weight>);
  release::wanted<bool>(release::given<const AttentionSetting&>().reads_positions());
  }
  {
  (void)AttentionSpan{release::given<std::shared_ptr<const Plan>>(), release::given<int64_t>(), release::given<std::vector<int64_t>>(), release::given<double>(), release::given<uint64_t>(), release::given<ConstHeads>(), release::given<ConstHeads>(), release::given<std::span<float>>()};
  static_assert(std::is_same_v<decltype(AttentionSpan::plan), std::shared_ptr<const Plan>>);
  static_assert(std::is_same_v<decltype(AttentionSpan::key_rows), int64_t>);
  static_assert(std::is_same_v<decltype(AttentionSpan::positions), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(AttentionSpan::dropout), double>);
  static_assert(std::is_same_v<decltype(AttentionSpan::seed), uint64_t>);
  static_assert(std::is_same_v<decltype(AttentionSpan::keys), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionSpan::values), ConstHeads>);
  static_assert(std::is_same_v<decltype(AttentionSpan::weights), std::span<float>>);
  }
  release::wanted<Value>(attend(release::given<Tape &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<const AttentionSetting &>(), release::given<std::vector<AttentionSpan>>()));
  release::wanted<Value>(attend(release::given<Tape &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<const Value &>(), release::given<const AttentionSetting &>(), release::given<std::vector<AttentionSpan>>(), release::given<const Value &>()));
} }

namespace grille::report { void use_52() {
  release::wanted<std::string>(audit_as_text(release::given<const audit::Report &>()));
  release::wanted<std::string>(audit_as_json(release::given<const audit::Report &>()));
  release::wanted<std::string>(audit_as_html(release::given<const audit::Report &>()));
  release::wanted<std::string>(audit_as_file(release::given<const audit::Report &>(), release::given<const std::string &>()));
} }

namespace grille::report { void use_53() {
  release::wanted<std::string>(accuracy_as_text(release::given<const Accuracy &>(), release::given<std::span<const std::string>>()));
  {
  (void)Predictions{release::given<const Classification &>(), release::given<std::span<const std::string>>(), release::given<std::span<const std::string>>(), release::given<std::span<const std::optional<int>>>()};
  static_assert(std::is_same_v<decltype(Predictions::result), const Classification &>);
  static_assert(std::is_same_v<decltype(Predictions::labels), std::span<const std::string>>);
  static_assert(std::is_same_v<decltype(Predictions::texts), std::span<const std::string>>);
  static_assert(std::is_same_v<decltype(Predictions::gold), std::span<const std::optional<int>>>);
  }
  release::wanted<std::string>(predictions_as_table(release::given<const Predictions &>()));
  release::wanted<std::string>(predictions_as_lines(release::given<const Predictions &>()));
  release::wanted<std::string>(predictions_as_json_lines(release::given<const Predictions &>()));
  release::wanted<std::string>(predictions_as_csv(release::given<const Predictions &>(), release::given<char>()));
  release::wanted<std::string>(predictions_as_json(release::given<const Predictions &>(), release::given<const std::optional<Accuracy> &>()));
  release::wanted<std::string>(predictions_as_file(release::given<const Predictions &>(), release::given<const std::optional<Accuracy> &>(), release::given<std::string_view>()));
} }

namespace grille::report { void use_54() {
  release::wanted<Observer>(console_observer(release::given<std::FILE *>()));
  release::wanted<std::string>(printable(release::given<std::string_view>()));
  release::wanted<std::string>(printable(release::given<std::string_view>(), release::given<bool>()));
  release::wanted<std::string>(shortened(release::given<const std::string &>(), release::given<size_t>()));
} }

namespace grille::report { void use_55() {
  release::wanted<std::string>(evaluation_as_text(release::given<const Evaluation &>(), release::given<const Evaluation::Result &>()));
  release::wanted<std::string>(evaluation_as_json(release::given<const Evaluation &>(), release::given<const Evaluation::Result &>()));
  release::wanted<std::string>(items_as_json_lines(release::given<std::span<const TaskItem>>(), release::given<const TaskResult &>()));
} }

namespace grille::report { void use_56() {
  release::wanted<std::string>(check_as_text(release::given<const MaskReport &>(), release::given<const CheckOptions &>()));
  release::wanted<std::string>(comparison_as_text(release::given<const Comparison &>()));
  release::wanted<std::string>(check_as_json(release::given<const MaskReport &>()));
  release::wanted<std::string>(check_as_json(release::given<const MaskReport &>(), release::given<const std::optional<Comparison> &>()));
} }

namespace grille::report { void use_57() {
  release::wanted<std::string>(mask_as_text(release::given<std::span<const MaskPicture>>()));
  release::wanted<std::string>(mask_as_svg(release::given<std::span<const MaskPicture>>(), release::given<const std::string &>()));
  release::wanted<std::string>(mask_as_png(release::given<std::span<const MaskPicture>>()));
} }

namespace grille::study { void use_58() {
  {
  (void)Score{release::given<double>(), release::given<std::vector<double>>(), release::given<bool>(), release::given<bool>()};
  static_assert(std::is_same_v<decltype(Score::value), double>);
  static_assert(std::is_same_v<decltype(Score::items), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Score::is_share), bool>);
  static_assert(std::is_same_v<decltype(Score::is_exponential), bool>);
  }
  static_assert(std::is_same_v<Interval, std::optional<std::pair<double, double>>>);
  {
  (void)Summary{release::given<double>(), release::given<Interval>(), release::given<std::vector<double>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Summary::mean), double>);
  static_assert(std::is_same_v<decltype(Summary::interval), Interval>);
  static_assert(std::is_same_v<decltype(Summary::values), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Summary::items), int64_t>);
  }
  {
  (void)Difference{release::given<double>(), release::given<Interval>(), release::given<std::optional<double>>(), release::given<std::string>(), release::given<std::vector<double>>()};
  static_assert(std::is_same_v<decltype(Difference::mean), double>);
  static_assert(std::is_same_v<decltype(Difference::interval), Interval>);
  static_assert(std::is_same_v<decltype(Difference::p), std::optional<double>>);
  static_assert(std::is_same_v<decltype(Difference::test), std::string>);
  static_assert(std::is_same_v<decltype(Difference::mcnemar), std::vector<double>>);
  }
  release::wanted<Summary>(summarise(release::given<std::span<const Score>>()));
  release::wanted<Difference>(compare(release::given<std::span<const Score>>(), release::given<std::span<const Score>>()));
  release::wanted<double>(mcnemar_p(release::given<int64_t>(), release::given<int64_t>()));
  release::wanted<double>(student_p(release::given<double>(), release::given<int64_t>()));
} }

namespace grille::train { void use_59() {
  static_assert(std::is_same_v<Count, std::optional<int64_t>>);
  static_assert(std::is_same_v<Number, std::optional<double>>);
  static_assert(std::is_same_v<Switch, std::optional<bool>>);
  static_assert(std::is_same_v<Text, std::optional<std::string>>);
  {
  (void)ModelRecipe{release::given<Text>(), release::given<Text>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Text>(), release::given<Text>(), release::given<Switch>(), release::given<Text>(), release::given<Switch>(), release::given<Switch>(), release::given<Switch>(), release::given<Switch>(), release::given<Text>(), release::given<Number>(), release::given<Switch>(), release::given<std::vector<double>>(), release::given<Count>(), release::given<Switch>(), release::given<Switch>(), release::given<Count>(), release::given<Switch>(), release::given<Text>(), release::given<Number>(), release::given<Number>(), release::given<Number>()};
  static_assert(std::is_same_v<decltype(ModelRecipe::from), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::family), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::width), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::layers), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::heads), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::kv_heads), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::head_dim), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::ffn), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::max_length), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::vocab_size), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::norm), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::norm_place), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::gated), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::activation), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::bias), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::tied), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::residual), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::attention_output), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::positions), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::rope_theta), Number>);
  static_assert(std::is_same_v<decltype(ModelRecipe::stablemask), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::gamma), std::vector<double>>);
  static_assert(std::is_same_v<decltype(ModelRecipe::horizon), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::sinks), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::urpe), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::prefix_tokens), Count>);
  static_assert(std::is_same_v<decltype(ModelRecipe::prefix_learnable), Switch>);
  static_assert(std::is_same_v<decltype(ModelRecipe::pooling), Text>);
  static_assert(std::is_same_v<decltype(ModelRecipe::dropout), Number>);
  static_assert(std::is_same_v<decltype(ModelRecipe::attention_dropout), Number>);
  static_assert(std::is_same_v<decltype(ModelRecipe::init_std), Number>);
  }
  {
  (void)LoraRecipe{release::given<Count>(), release::given<Number>(), release::given<std::vector<std::string>>()};
  static_assert(std::is_same_v<decltype(LoraRecipe::rank), Count>);
  static_assert(std::is_same_v<decltype(LoraRecipe::alpha), Number>);
  static_assert(std::is_same_v<decltype(LoraRecipe::targets), std::vector<std::string>>);
  }
  {
  (void)TargetsRecipe{release::given<Number>(), release::given<Switch>()};
  static_assert(std::is_same_v<decltype(TargetsRecipe::share), Number>);
  static_assert(std::is_same_v<decltype(TargetsRecipe::spans), Switch>);
  }
  {
  (void)PermutationRecipe{release::given<Count>(), release::given<Text>(), release::given<Text>(), release::given<Count>()};
  static_assert(std::is_same_v<decltype(PermutationRecipe::orders), Count>);
  static_assert(std::is_same_v<decltype(PermutationRecipe::context), Text>);
  static_assert(std::is_same_v<decltype(PermutationRecipe::query_reads), Text>);
  static_assert(std::is_same_v<decltype(PermutationRecipe::memory), Count>);
  }
  {
  (void)DataRecipe{release::given<Text>(), release::given<Text>(), release::given<Text>(), release::given<Text>(), release::given<Count>(), release::given<Switch>(), release::given<Count>(), release::given<Text>(), release::given<Text>(), release::given<Text>(), release::given<Text>(), release::given<Text>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<Switch>(), release::given<Switch>(), release::given<Switch>(), release::given<Text>(), release::given<Text>()};
  static_assert(std::is_same_v<decltype(DataRecipe::train), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::valid), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::synthetic), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::tokenizer), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::vocab_size), Count>);
  static_assert(std::is_same_v<decltype(DataRecipe::lowercase), Switch>);
  static_assert(std::is_same_v<decltype(DataRecipe::length), Count>);
  static_assert(std::is_same_v<decltype(DataRecipe::format), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::separator), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::text_column), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::label_column), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::encoding), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::labels), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(DataRecipe::label_values), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(DataRecipe::eos), Switch>);
  static_assert(std::is_same_v<decltype(DataRecipe::pack), Switch>);
  static_assert(std::is_same_v<decltype(DataRecipe::shuffle), Switch>);
  static_assert(std::is_same_v<decltype(DataRecipe::padding), Text>);
  static_assert(std::is_same_v<decltype(DataRecipe::cache), Text>);
  }
  {
  (void)TrainRecipe{release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Number>(), release::given<Number>(), release::given<Count>(), release::given<Text>(), release::given<std::vector<double>>(), release::given<Number>(), release::given<Number>(), release::given<Number>(), release::given<Count>(), release::given<Count>(), release::given<Count>(), release::given<Text>()};
  static_assert(std::is_same_v<decltype(TrainRecipe::steps), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::epochs), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::batch), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::accumulate), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::lr), Number>);
  static_assert(std::is_same_v<decltype(TrainRecipe::final_lr), Number>);
  static_assert(std::is_same_v<decltype(TrainRecipe::warmup), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::schedule), Text>);
  static_assert(std::is_same_v<decltype(TrainRecipe::betas), std::vector<double>>);
  static_assert(std::is_same_v<decltype(TrainRecipe::epsilon), Number>);
  static_assert(std::is_same_v<decltype(TrainRecipe::weight_decay), Number>);
  static_assert(std::is_same_v<decltype(TrainRecipe::clip), Number>);
  static_assert(std::is_same_v<decltype(TrainRecipe::eval_every), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::eval_batches), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::save_every), Count>);
  static_assert(std::is_same_v<decltype(TrainRecipe::keep), Text>);
  }
  {
  (void)Recipe{release::given<std::string>(), release::given<Count>(), release::given<Text>(), release::given<std::vector<std::string>>(), release::given<Switch>(), release::given<Count>(), release::given<ModelRecipe>(), release::given<LoraRecipe>(), release::given<DataRecipe>(), release::given<TrainRecipe>(), release::given<TargetsRecipe>(), release::given<PermutationRecipe>()};
  static_assert(std::is_same_v<decltype(Recipe::source), std::string>);
  static_assert(std::is_same_v<decltype(Recipe::seed), Count>);
  static_assert(std::is_same_v<decltype(Recipe::objective), Text>);
  static_assert(std::is_same_v<decltype(Recipe::mask), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Recipe::allow_leak), Switch>);
  static_assert(std::is_same_v<decltype(Recipe::unscored), Count>);
  static_assert(std::is_same_v<decltype(Recipe::model), ModelRecipe>);
  static_assert(std::is_same_v<decltype(Recipe::lora), LoraRecipe>);
  static_assert(std::is_same_v<decltype(Recipe::data), DataRecipe>);
  static_assert(std::is_same_v<decltype(Recipe::train), TrainRecipe>);
  static_assert(std::is_same_v<decltype(Recipe::targets), TargetsRecipe>);
  static_assert(std::is_same_v<decltype(Recipe::permutation), PermutationRecipe>);
  }
  release::wanted<Recipe>(read_recipe(release::given<const std::filesystem::path &>()));
  release::wanted<Recipe>(read_recipe(release::given<const std::filesystem::path &>(), release::given<std::span<const std::string>>()));
} }

namespace grille::train { void use_60() {
  {
  struct Own : Ranks {
  int  rank() const override { std::abort(); }
  int  size() const override { std::abort(); }
  void  sum(std::span<float>) override { std::abort(); }
  void  sum(std::span<double>) override { std::abort(); }
  void  broadcast(std::span<std::byte>) override { std::abort(); }
  };
  static_assert(!std::is_abstract_v<Own>);
  release::wanted<int>(release::given<const Ranks&>().rank());
  release::wanted<int>(release::given<const Ranks&>().size());
  release::given<Ranks&>().sum(release::given<std::span<float>>());
  release::given<Ranks&>().sum(release::given<std::span<double>>());
  release::given<Ranks&>().broadcast(release::given<std::span<std::byte>>());
  }
  {
  (void)Options{release::given<std::filesystem::path>(), release::given<bool>(), release::given<std::function<bool ()>>(), release::given<Ranks *>()};
  static_assert(std::is_same_v<decltype(Options::out), std::filesystem::path>);
  static_assert(std::is_same_v<decltype(Options::resume), bool>);
  static_assert(std::is_same_v<decltype(Options::should_stop), std::function<bool ()>>);
  static_assert(std::is_same_v<decltype(Options::ranks), Ranks *>);
  }
  {
  (void)Validation{release::given<int64_t>(), release::given<double>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(Validation::step), int64_t>);
  static_assert(std::is_same_v<decltype(Validation::loss), double>);
  static_assert(std::is_same_v<decltype(Validation::accuracy), double>);
  }
  {
  (void)Result{release::given<int64_t>(), release::given<int64_t>(), release::given<std::optional<double>>(), release::given<int64_t>(), release::given<double>(), release::given<int64_t>(), release::given<int64_t>(), release::given<bool>(), release::given<std::optional<Validation>>(), release::given<std::optional<Validation>>(), release::given<int64_t>()};
  static_assert(std::is_same_v<decltype(Result::step), int64_t>);
  static_assert(std::is_same_v<decltype(Result::steps), int64_t>);
  static_assert(std::is_same_v<decltype(Result::loss), std::optional<double>>);
  static_assert(std::is_same_v<decltype(Result::tokens), int64_t>);
  static_assert(std::is_same_v<decltype(Result::seconds), double>);
  static_assert(std::is_same_v<decltype(Result::parameters), int64_t>);
  static_assert(std::is_same_v<decltype(Result::learning_parameters), int64_t>);
  static_assert(std::is_same_v<decltype(Result::predicts_tokens), bool>);
  static_assert(std::is_same_v<decltype(Result::last), std::optional<Validation>>);
  static_assert(std::is_same_v<decltype(Result::best), std::optional<Validation>>);
  static_assert(std::is_same_v<decltype(Result::model_step), int64_t>);
  release::wanted<bool>(release::given<const Result&>().finished());
  release::wanted<double>(release::given<const Result&>().tokens_per_second());
  }
  release::wanted<Result>(run(release::given<const Recipe &>(), release::given<const Options &>()));
  release::wanted<Result>(run(release::given<const Recipe &>(), release::given<const Options &>(), release::given<const Observer &>()));
} }

namespace grille::study { void use_61() {
  (void)study_format;
  {
  (void)Options{release::given<std::filesystem::path>(), release::given<std::vector<std::string>>(), release::given<std::vector<std::string>>(), release::given<std::function<bool ()>>(), release::given<train::Ranks *>(), release::given<std::optional<int64_t>>()};
  static_assert(std::is_same_v<decltype(Options::out), std::filesystem::path>);
  static_assert(std::is_same_v<decltype(Options::overrides), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Options::cases), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Options::should_stop), std::function<bool ()>>);
  static_assert(std::is_same_v<decltype(Options::ranks), train::Ranks *>);
  static_assert(std::is_same_v<decltype(Options::jobs), std::optional<int64_t>>);
  }
  {
  (void)Sample{release::given<std::string>(), release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(Sample::input), std::string>);
  static_assert(std::is_same_v<decltype(Sample::expected), std::string>);
  static_assert(std::is_same_v<decltype(Sample::predicted), std::string>);
  }
  {
  (void)Grid{release::given<std::string>(), release::given<int64_t>(), release::given<std::vector<float>>()};
  static_assert(std::is_same_v<decltype(Grid::caption), std::string>);
  static_assert(std::is_same_v<decltype(Grid::columns), int64_t>);
  static_assert(std::is_same_v<decltype(Grid::cells), std::vector<float>>);
  }
  {
  (void)Curve{release::given<std::vector<double>>(), release::given<std::vector<double>>()};
  static_assert(std::is_same_v<decltype(Curve::x), std::vector<double>>);
  static_assert(std::is_same_v<decltype(Curve::y), std::vector<double>>);
  }
  {
  (void)Metric{release::given<std::string>(), release::given<Summary>(), release::given<std::optional<Difference>>(), release::given<std::string>(), release::given<std::string>()};
  static_assert(std::is_same_v<decltype(Metric::name), std::string>);
  static_assert(std::is_same_v<decltype(Metric::summary), Summary>);
  static_assert(std::is_same_v<decltype(Metric::difference), std::optional<Difference>>);
  static_assert(std::is_same_v<decltype(Metric::verdict), std::string>);
  static_assert(std::is_same_v<decltype(Metric::flaw), std::string>);
  }
  {
  (void)Arm{release::given<std::string>(), release::given<std::string>(), release::given<std::string>(), release::given<std::vector<Metric>>(), release::given<std::map<std::string, Curve>>(), release::given<std::vector<Grid>>(), release::given<std::vector<Grid>>(), release::given<std::vector<Sample>>()};
  static_assert(std::is_same_v<decltype(Arm::name), std::string>);
  static_assert(std::is_same_v<decltype(Arm::case_name), std::string>);
  static_assert(std::is_same_v<decltype(Arm::baseline), std::string>);
  static_assert(std::is_same_v<decltype(Arm::metrics), std::vector<Metric>>);
  static_assert(std::is_same_v<decltype(Arm::curves), std::map<std::string, Curve>>);
  static_assert(std::is_same_v<decltype(Arm::masks), std::vector<Grid>>);
  static_assert(std::is_same_v<decltype(Arm::attention), std::vector<Grid>>);
  static_assert(std::is_same_v<decltype(Arm::samples), std::vector<Sample>>);
  }
  {
  (void)Results{release::given<std::string>(), release::given<std::string>(), release::given<std::vector<int64_t>>(), release::given<std::vector<Arm>>(), release::given<std::map<std::string, double>>(), release::given<std::vector<std::string>>(), release::given<std::string>(), release::given<std::vector<std::string>>(), release::given<std::string>(), release::given<std::string>(), release::given<double>()};
  static_assert(std::is_same_v<decltype(Results::title), std::string>);
  static_assert(std::is_same_v<decltype(Results::about), std::string>);
  static_assert(std::is_same_v<decltype(Results::seeds), std::vector<int64_t>>);
  static_assert(std::is_same_v<decltype(Results::arms), std::vector<Arm>>);
  static_assert(std::is_same_v<decltype(Results::loss_lines), std::map<std::string, double>>);
  static_assert(std::is_same_v<decltype(Results::warnings), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Results::config), std::string>);
  static_assert(std::is_same_v<decltype(Results::overrides), std::vector<std::string>>);
  static_assert(std::is_same_v<decltype(Results::version), std::string>);
  static_assert(std::is_same_v<decltype(Results::machine), std::string>);
  static_assert(std::is_same_v<decltype(Results::seconds), double>);
  }
  release::wanted<std::optional<Results>>(run(release::given<const std::filesystem::path &>(), release::given<const Options &>()));
  release::wanted<std::optional<Results>>(run(release::given<const std::filesystem::path &>(), release::given<const Options &>(), release::given<const Observer &>()));
} }

namespace grille::report { void use_62() {
  release::wanted<std::string>(study_as_text(release::given<const study::Results &>()));
  release::wanted<std::string>(study_as_json(release::given<const study::Results &>()));
  release::wanted<std::string>(study_as_html(release::given<const study::Results &>()));
  write_study(release::given<const study::Results &>(), release::given<const std::filesystem::path &>());
} }

namespace grille::report { void use_63() {
  release::wanted<std::string>(training_as_text(release::given<const train::Result &>(), release::given<const std::string &>()));
  release::wanted<std::string>(training_as_json(release::given<const train::Result &>()));
} }

namespace grille { void use_64() {
  static_assert(std::is_same_v<TokenizerFiles, std::map<std::string, std::string>>);
  static_assert(std::is_same_v<TextSource, std::function<void (const std::function<void (std::string_view)> &)>>);
  release::wanted<TokenizerFiles>(copy_tokenizer(release::given<const std::string &>()));
  release::wanted<TokenizerFiles>(copy_tokenizer(release::given<const std::string &>(), release::given<const Observer &>()));
  release::wanted<TokenizerFiles>(bytes_tokenizer());
  release::wanted<TokenizerFiles>(bits_tokenizer());
  release::wanted<TokenizerFiles>(words_tokenizer(release::given<const TextSource &>(), release::given<int64_t>(), release::given<bool>(), release::given<bool>()));
  release::wanted<TokenizerFiles>(sentencepiece_tokenizer(release::given<const TextSource &>(), release::given<int64_t>()));
} }

int main() {}
// NOLINTEND
