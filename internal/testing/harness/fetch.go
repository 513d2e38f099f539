package harness

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Get returns the body at a URL, asked for from inside the pod. A status other
// than 200 is an error.
func (p *Pod) Get(url string) (string, error) {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DialContext: p.DialContext, DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Get is Pod.Get from the test's own namespace.
func Get(url string) (string, error) { return (*Pod)(nil).Get(url) }

// SumMetric adds up the samples of a metric, in Prometheus's text format, that
// have all the given labels, each written as `name="value"`.
func SumMetric(exposition, metric string, labels ...string) float64 {
	var sum float64
samples:
	for line := range strings.Lines(exposition) {
		rest, found := strings.CutPrefix(line, metric)
		if !found || !strings.HasPrefix(rest, "{") && !strings.HasPrefix(rest, " ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(rest, "{"+label) && !strings.Contains(rest, ","+label) {
				continue samples
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
		sum += value
	}
	return sum
}
