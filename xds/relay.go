package xds

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
)

// planForRelay takes the client to the latest snapshot in one step.
func (s *session) planForRelay(now time.Time) (responses []*response) {
	s.target, s.targetChanges, s.laterChanges = s.latest, s.laterChanges, Period{}
	for _, w := range s.watches {
		if s.behind(w) {
			s.update(w, keepNone, now)
		}
	}
	responses, s.outbox = s.outbox, nil
	for i, r := range responses {
		r.mark = xdsrelay.Mark{More: i < len(responses)-1, Changed: xdsrelay.PeriodOf(s.targetChanges.From, s.targetChanges.To)}.String()
	}
	return responses
}

// takeReport replaces the rejections of a relay's proxy, and returns those that are new.
func (w *watch) takeReport(text string) (fresh []Nack, err error) {
	if len(text) > maxReportBytes {
		return nil, status.Errorf(codes.ResourceExhausted, "a relay's report is over the limit of %d bytes", maxReportBytes)
	}
	report, err := xdsrelay.ParseReport(text)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "a relay's report: %v", err)
	}
	if len(report) > maxReportedNacks {
		return nil, status.Errorf(codes.ResourceExhausted, "a relay's report is over the limit of %d rejections", maxReportedNacks)
	}
	before := w.reported
	w.reported = nil
	for _, reported := range report {
		nack := *newNack(reported.Message, reported.At)
		nack.Names = slices.Sorted(slices.Values(reported.Names))
		nack.Changed.From, nack.Changed.To = reported.Changed.Times()
		if w.typeURL == SecretType {
			nack.Message = withheldReason
		}
		if !slices.ContainsFunc(before, func(old Nack) bool { return old.At.Equal(nack.At) }) {
			fresh = append(fresh, nack)
		}
		w.reported = append(w.reported, nack)
	}
	return fresh, nil
}

// reportedRejection returns nil unless a relay has reported some.
func (w *watch) reportedRejection() *Rejection {
	if len(w.reported) == 0 {
		return nil
	}
	latest := w.reported[len(w.reported)-1]
	r := &Rejection{Message: latest.Message, At: latest.At, Nacks: w.reported}
	for _, nack := range w.reported {
		r.Names = append(r.Names, nack.Names...)
	}
	slices.Sort(r.Names)
	return r
}

func (s *Stream) announceReported(typeURL, label string, nacks []Nack) {
	for i, nack := range nacks {
		s.server.metrics.nacks.WithLabelValues(label).Inc()
		if i == 0 {
			s.server.options.Logger.Warn("client rejected configuration", "node", s.node.GetId(), "type", typeURL,
				"resources", nack.Names[:min(len(nack.Names), loggedNames)], "error", nack.Message)
		}
	}
}

// Received returns a resource as another server has sent it, for a relay to serve.
func Received(typeURL, name, version string, body []byte) *Resource {
	r := &Resource{typeURL: typeURL, name: name, version: version, bodySize: len(body)}
	r.frame(body)
	return r
}

// Part returns the resource's message as a part of another, with which it shares its bytes.
func (r *Resource) Part() *Part {
	if len(r.parts) > 0 {
		return Join(r.parts)
	}
	body := r.delta[len(r.delta)-r.bodySize:]
	return &Part{body: body, digest: digestOf(body), err: r.err}
}
