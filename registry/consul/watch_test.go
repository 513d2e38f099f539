package consul

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul/api"
)

// watchFor runs a watch for a while on queries that return at once, and returns the index that each was given.
func watchFor(t *testing.T, duration time.Duration, reply func(nth int) (uint64, error)) (asked []uint64) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), duration)
		defer cancel()
		watch(ctx, func(_ context.Context, after uint64) (struct{}, uint64, error) {
			asked = append(asked, after)
			index, err := reply(len(asked) - 1)
			return struct{}{}, index, err
		}, make(chan answer[struct{}], 1000))
	})
	return asked
}

func TestWatchKeepsTheRulesForIndexes(t *testing.T) {
	const failure = 99
	replies := []uint64{10, 12, 12, 7, 7, failure, 0, 0, 8}
	asked := watchFor(t, time.Minute, func(nth int) (uint64, error) {
		if index := replies[min(nth, len(replies)-1)]; index != failure {
			return index, nil
		}
		return 0, errors.New("no leader")
	})
	// It starts again after a step backwards or a failure, and takes an index of zero for one.
	if want := []uint64{0, 10, 12, 12, 0, 7, 0, 1, 1, 8}; !slices.Equal(asked[:len(want)], want) {
		t.Errorf("asked for %v, want %v", asked[:len(want)], want)
	}
}

func TestWatchLimitsItsRate(t *testing.T) {
	busy := watchFor(t, time.Minute, func(nth int) (uint64, error) { return uint64(nth + 1), nil })
	if n := len(busy); n < 120 || n > 122 {
		t.Errorf("a minute of constant change took %d queries, want two a second", n)
	}
	failing := watchFor(t, 10*time.Minute, func(int) (uint64, error) { return 0, errors.New("no leader") })
	if n := len(failing); n < 60 || n > 130 {
		t.Errorf("ten minutes of failures took %d queries, want one every 5 to 10 seconds", n)
	}
}

func TestACheckThatCameAndWentBetweenTwoListsIsNoticed(t *testing.T) {
	e := entry("192.0.2.1", 80)
	e.Checks = api.HealthChecks{{Node: "N", CheckID: "_node_maintenance", ModifyIndex: 5}}
	read := basisOf([]*api.ServiceEntry{e})
	if !read.hasChecks("a", newCheckList(e.Checks)) {
		t.Error("a reading is out of date though its check is listed")
	}
	if read.hasChecks("a", newCheckList(nil)) {
		t.Error("a reading is up to date though its check has gone")
	}
}
