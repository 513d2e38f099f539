package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
)

const (
	timeoutHeader  = "X-Prometheus-Scrape-Timeout-Seconds"
	defaultTimeout = 10 * time.Second // Prometheus's

	maxApplicationBytes = 64 << 20
)

// applicationTimeout leaves time to answer without an application that hangs.
func applicationTimeout(scrape http.Header) time.Duration {
	timeout, err := time.ParseDuration(scrape.Get(timeoutHeader) + "s")
	if err != nil || timeout <= 0 {
		timeout = defaultTimeout
	}
	return min(timeout, time.Minute) * 4 / 5
}

// fetch returns those of an application's metrics that Prometheus can read. It may return some with an error.
func (h *Handler) fetch(ctx context.Context, target Target, scrape http.Header) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, applicationTimeout(scrape))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.url(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", contentType)
	for _, name := range []string{"User-Agent", timeoutHeader} {
		if value := scrape.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		// Wherever a redirect points, it stays on this port of this pod.
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return h.config.Dial(ctx, target.Port) },
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New("it answers " + response.Status)
	}
	return readableLines(http.MaxBytesReader(nil, response.Body, maxApplicationBytes))
}

// readableLines leaves out each line for which Prometheus would refuse the proxy's metrics too.
func readableLines(metrics io.Reader) ([]byte, error) {
	var kept bytes.Buffer
	var fault error
	lines := newLineScanner(metrics)
	for lines.Scan() {
		text, ok := asText(readable(strings.TrimSpace(lines.Text())))
		if !ok && fault == nil {
			fault = fmt.Errorf("not in Prometheus's text format: %.80q", lines.Text())
		} else if ok && text != "" {
			kept.WriteString(text + "\n")
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err // the last line may be cut short, and so hold a wrong value
	}
	return kept.Bytes(), fault
}

var metricTypes = []string{"counter", "gauge", "histogram", "summary", "untyped"}

// asText returns a line in the text format, or nothing for one that has no meaning there. Some
// applications answer in OpenMetrics whatever they are asked for.
func asText(line string) (text string, ok bool) {
	if line == "" || line[0] == '#' {
		return asDeclaration(line), true
	}
	sample, ok := parseSampleLine(line)
	if !ok || repeatsName(sample.labels) {
		return "", false
	}
	if _, err := strconv.ParseUint(trimLeft(sample.rest), 10, 63); err != nil { // an exemplar, or a time in seconds
		line = strings.TrimSuffix(line, sample.rest)
	}
	return line, true
}

// asDeclaration returns a metric's help or type, and nothing for any other comment.
func asDeclaration(comment string) string {
	words := strings.Fields(comment)
	if len(words) < 4 || words[0] != "#" {
		return ""
	}
	if _, rest := cutName(words[2], true); rest != "" {
		return ""
	}
	if words[1] == "HELP" || words[1] == "TYPE" && len(words) == 4 && slices.Contains(metricTypes, words[3]) {
		return strings.Join(words, " ") // Prometheus knows fewer kinds of space
	}
	return ""
}

// repeatsName reports whether a series has a label twice. The metric's name is one too.
func repeatsName(labels []istiostats.Label) bool {
	names := []string{"__name__"}
	for _, label := range labels {
		names = append(names, label.Name)
	}
	slices.Sort(names)
	return len(slices.Compact(names)) <= len(labels)
}
