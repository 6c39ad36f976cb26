// Part of routines.cpp: a sample's cross-entropy, and its gradient.

/// Good to the precision of `T`, in half the steps of a general exp. It never falls below 2^-125.
template <class T>
HWY_INLINE Floats exp_of_negative(Floats x) {
  const auto all = [](float number) { return hn::Set(kFloats, number); };
  // In this order, a NaN stays.
  const Floats twos = hn::Max(all(-125), hn::Mul(x, all(std::numbers::log2e_v<float>)));
  const Floats whole = hn::Round(twos);
  const Floats rest = hn::Sub(twos, whole);
  // Taylor's series of 2^rest.
  constexpr std::array kTerms{1.0F,        0.69314718F, 0.24022651F, 0.05550411F,
                              0.00961813F, 0.00133336F, 0.00015404F};
  constexpr int kLast = std::is_same_v<T, float> ? 6 : 4;
  Floats power = all(kTerms[kLast]);
#pragma GCC unroll 6
  for (int term = kLast - 1; term >= 0; --term) power = hn::MulAdd(power, rest, all(kTerms[term]));
  // Adding 1.5 * 2^23 leaves a whole number in a float's low bits, whence it goes to the exponent.
  const hn::RebindToSigned<decltype(kFloats)> integers;
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(integers, hn::Add(whole, all(0x1.8p23F))));
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(integers, power), exponent));
}

template <class T>
float soften_as(const Softening job) {
  float* scores = job.scores;
  Floats highest = hn::Set(kFloats, std::numeric_limits<float>::lowest());
  for (int64_t k = 0; k < job.columns; k += kLanes) {
    const Floats score = hn::Add(hn::LoadU(kFloats, scores + k), hn::LoadU(kFloats, job.bias + k));
    hn::StoreU(score, kFloats, scores + k);
    highest = hn::Max(highest, score);
  }
  highest = hn::MaxOfLanes(kFloats, highest);
  const float true_score = scores[job.true_class];
  Floats sums = hn::Zero(kFloats);
  for (int64_t k = 0; k < job.columns; k += kLanes) {
    const Floats power = exp_of_negative<T>(hn::Sub(hn::LoadU(kFloats, scores + k), highest));
    hn::StoreU(power, kFloats, scores + k);
    sums = hn::Add(sums, power);
  }
  const float exp_sum = hn::GetLane(hn::SumOfLanes(kFloats, sums));
  scores[job.true_class] -= exp_sum;
  const Floats factor = hn::Set(kFloats, job.weight / exp_sum);
  for (int64_t k = 0; k < job.columns; k += kLanes)
    store_natively(hn::Mul(hn::LoadU(kFloats, scores + k), factor),
                   reinterpret_cast<T*>(scores) + k, kLanes);
  return formula::cross_entropy(true_score, hn::GetLane(highest), exp_sum);
}

float soften(const Softening& job) {
  return job.words == Words::pairs ? soften_as<BFloat16>(job) : soften_as<float>(job);
}
