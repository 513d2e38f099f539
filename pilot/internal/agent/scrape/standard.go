package scrape

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
)

// envoyPrefix is what Envoy puts before the name of a standard metric.
const envoyPrefix = "envoy_" + istiostats.Scope + "_"

// rewrite copies Envoy's metrics, with the standard ones under Istio's names and labels.
func rewrite(out *bufio.Writer, envoy io.Reader, self istiostats.Peer) error {
	var current *family // Envoy writes each in one piece, after its type
	lines := newLineScanner(envoy)
	for lines.Scan() {
		text := lines.Text()
		if declaration, found := strings.CutPrefix(text, "# TYPE "); found {
			current.write(out)
			current = newFamily(declaration, self)
		}
		if current != nil {
			current.add(text)
		} else {
			fmt.Fprintln(out, readable(text))
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	current.write(out)
	return nil
}

// A family is one standard metric. Several of Envoy's series may become one of its own: those of two
// ports of a Service, say, or those that differ in a label that is removed.
type family struct {
	metric istiostats.Metric
	kind   string
	self   istiostats.Peer

	series map[string]*series // by their labels
	parts  []part             // the lines that each has

	// A histogram's lines follow each other, and its labels are worked out once.
	lastTags []istiostats.Label
	last     *series
}

// A part is a counter's one line, or a histogram's bucket, sum or count.
type part struct{ suffix, bound string }

type series struct{ values []float64 } // by part

// newFamily reads "name type", and returns nil for a metric of Envoy's own.
func newFamily(declaration string, self istiostats.Peer) *family {
	declaration, standard := strings.CutPrefix(declaration, envoyPrefix)
	if !standard {
		return nil
	}
	name, kind, _ := strings.Cut(declaration, " ")
	return &family{metric: istiostats.Metric(name), kind: kind, self: self, series: map[string]*series{}}
}

func (f *family) add(text string) {
	line, ok := parseSampleLine(text)
	if !ok {
		return
	}
	p, tags := part{suffix: strings.TrimPrefix(line.name, envoyPrefix+string(f.metric))}, line.labels
	if last := len(tags) - 1; last >= 0 && tags[last].Name == "le" {
		p.bound, tags = tags[last].Value, tags[:last]
	}
	if !slices.Equal(tags, f.lastTags) {
		f.lastTags, f.last = tags, f.seriesOf(tags)
	}
	if f.last == nil {
		return
	}
	i := slices.Index(f.parts, p)
	if i < 0 {
		i, f.parts = len(f.parts), append(f.parts, p)
	}
	for len(f.last.values) <= i {
		f.last.values = append(f.last.values, 0)
	}
	f.last.values[i] += line.value
}

// seriesOf returns nil for tags that hold no sample.
func (f *family) seriesOf(tags []istiostats.Label) *series {
	i := slices.IndexFunc(tags, func(tag istiostats.Label) bool { return tag.Name == istiostats.SampleTag })
	if i < 0 {
		return nil
	}
	sample, ok := istiostats.ParseSample(unescaper.Replace(tags[i].Value))
	if !ok {
		return nil
	}
	key := formatLabels(override(sample.Labels(f.metric, f.self), tags))
	if f.series[key] == nil {
		f.series[key] = new(series)
	}
	return f.series[key]
}

// override applies what a Telemetry says of the labels.
func override(labels, tags []istiostats.Label) []istiostats.Label {
	for _, tag := range tags {
		if tag.Name == istiostats.RemoveTag {
			removed := strings.Fields(tag.Value)
			labels = slices.DeleteFunc(labels, func(l istiostats.Label) bool { return slices.Contains(removed, l.Name) })
		} else if name, found := strings.CutPrefix(tag.Name, istiostats.SetTagPrefix); found {
			labels = slices.DeleteFunc(labels, func(l istiostats.Label) bool { return l.Name == name })
			labels = append(labels, istiostats.Label{Name: name, Value: cmp.Or(unescaper.Replace(tag.Value), istiostats.Unknown)})
		}
	}
	// To Prometheus an empty label is none, and the order is nothing. Series from before and after a
	// change of the overrides must not come out as duplicates.
	labels = slices.DeleteFunc(labels, func(l istiostats.Label) bool { return l.Value == "" })
	slices.SortFunc(labels, func(a, b istiostats.Label) int { return strings.Compare(a.Name, b.Name) })
	return labels
}

// write does nothing for a nil family.
func (f *family) write(out *bufio.Writer) {
	if f == nil || len(f.series) == 0 {
		return
	}
	name := istiostats.Scope + "_" + string(f.metric)
	fmt.Fprintln(out, "# TYPE", name, f.kind)
	for _, labels := range slices.Sorted(maps.Keys(f.series)) {
		for i, value := range f.series[labels].values {
			bound := f.parts[i].bound
			if bound != "" {
				bound = `le="` + bound + `"`
				if labels != "" {
					bound = "," + bound
				}
			}
			fmt.Fprintf(out, "%s%s{%s%s} %s\n", name, f.parts[i].suffix, labels, bound, strconv.FormatFloat(value, 'f', -1, 64))
		}
	}
}
