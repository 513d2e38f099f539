package proxy

// A StatsMatcher names the statistics of Envoy's own that a workload wants besides the default ones.
type StatsMatcher struct{ Prefixes, Suffixes, Regexps []string }
