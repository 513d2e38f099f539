// Package xdsrelay has what a server and a relay add to delta xDS. A relay is a client that keeps what it
// is sent, and serves a proxy from it.
//
// Agents outlive control planes, so these forms may gain fields but not change.
package xdsrelay

import (
	"encoding/json"
	"fmt"
	"time"
)

// A Mark is the system version of a response to a relay. The responses up to one that is not followed by
// more take the relay to a whole snapshot.
type Mark struct {
	More    bool
	Changed Period // when the server saw the changes that they bring
}

// A Period is a span of the server's time, in nanoseconds of the Unix epoch. The zero Period is empty.
type Period struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// PeriodOf returns the period between two times, which are both zero for an empty one.
func PeriodOf(from, to time.Time) Period {
	if from.IsZero() {
		return Period{}
	}
	return Period{from.UnixNano(), to.UnixNano()}
}

// Times is the inverse of [PeriodOf].
func (p Period) Times() (from, to time.Time) {
	if p == (Period{}) {
		return time.Time{}, time.Time{}
	}
	return time.Unix(0, p.From), time.Unix(0, p.To)
}

const more, endFormat = "more", "end %d %d"

func (m Mark) String() string {
	if m.More {
		return more
	}
	return fmt.Sprintf(endFormat, m.Changed.From, m.Changed.To)
}

// ParseMark reports false for the version of a server that does not know relays.
func ParseMark(text string) (m Mark, ok bool) {
	if text == more {
		return Mark{More: true}, true
	}
	_, err := fmt.Sscanf(text, endFormat, &m.Changed.From, &m.Changed.To)
	return m, err == nil
}

// A Report lists all that a relay's proxy has refused of one type, and still lacks. It is the message of a
// request's error detail, and takes the place of the last.
type Report []Nack

// A Nack is one refusal.
type Nack struct {
	Message string    `json:"message"`
	Names   []string  `json:"names"`
	At      time.Time `json:"at"`
	Changed Period    `json:"changed,omitzero"`
}

func (r Report) String() string {
	text, _ := json.Marshal(r) // it has only strings, numbers and the present time
	return string(text)
}

// ParseReport is the inverse of [Report.String].
func ParseReport(text string) (r Report, err error) {
	err = json.Unmarshal([]byte(text), &r)
	return r, err
}
