package xds

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// What one client can make the server hold.
const (
	maxRequestBytes         = 32 << 20
	maxNodeBytes            = 1 << 20
	maxTypeURLBytes         = 256
	maxTypes                = 16
	maxNames                = 500_000         // per type
	maxNameBytes            = maxRequestBytes // per type
	maxStreamsPerConnection = 100
	maxUnanswered           = 64              // responses remembered per type; the oldest are forgotten
	maxUnansweredBytes      = maxRequestBytes // of their lists
	maxReportBytes          = 1 << 20         // per type
	maxReportedNacks        = 100             // likewise
	maxRejectionBytes       = 4 << 10
)

var (
	// The client's next stream starts from what it really holds.
	errNackTooLate = status.Errorf(codes.Aborted,
		"a response was rejected after more than the limit of %d later ones, or %d MiB of names; reconnect", maxUnanswered, maxUnansweredBytes>>20)
	errTooManyTypes = status.Errorf(codes.ResourceExhausted, "over the limit of %d resource types on one stream", maxTypes)
	errTooManyNames = status.Errorf(codes.ResourceExhausted,
		"over the limit of %d names, or %d MiB of names, for one resource type", maxNames, maxNameBytes>>20)
)
