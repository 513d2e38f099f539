// Package faults breaks things around a real control plane, and checks that every proxy ends up with
// what a cold start would send it.
//
// The tests are short by default. For longer ones:
//
//	go test ./test/e2e/faults -seed=7 -rounds=10 -timeout=1h
//	go test ./test/e2e/faults -run=Soak -soak=15m -pace=200ms -timeout=1h -v
package faults
