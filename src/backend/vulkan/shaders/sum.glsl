// A sum over the workgroup, in an order that is the same in every run. All threads call it.

shared float partial_sums[threads];

float workgroup_sum(float term) {
  barrier();
#ifdef SUBGROUPS
  term = subgroupAdd(term);
  if (subgroupElect()) partial_sums[gl_SubgroupID] = term;
  const uint count = gl_NumSubgroups;
#else
  const uint count = 8;
  partial_sums[thread] = term;
  barrier();
  if (thread < count) {
    for (uint i = thread + count; i < threads; i += count) term += partial_sums[i];
    partial_sums[thread] = term;
  }
#endif
  barrier();
  float sum = 0;
  for (uint i = 0; i < count; ++i) sum += partial_sums[i];
  return sum;
}
