package feed

import (
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/registry"
)

// admit returns the records with nothing in them but UTF-8, which is all that protobuf can encode,
// and with their problems made brief. It leaves its argument as it is.
func admit(records []registry.Record) []registry.Record {
	copied := false
	for i, record := range records {
		if admitted, changed := admitRecord(record); changed {
			if !copied {
				records, copied = slices.Clone(records), true
			}
			records[i] = admitted
		}
	}
	return records
}

// admitRecord leaves out an object whose name or value has other text, and reports it. Such text in
// a problem is only escaped: a policy must not be lost because its file has a name in Latin-1.
func admitRecord(record registry.Record) (_ registry.Record, changed bool) {
	ref, problems := record.Ref, record.Problems
	record.Ref.Kind, record.Ref.Namespace, record.Ref.Name = escape(ref.Kind), escape(ref.Namespace), escape(ref.Name)
	var fault *badText
	if record.Ref != ref {
		ref.Source = "" // the feed sets it
		fault = findBadText(reflect.ValueOf(ref)).within(".Ref")
	} else if isRegistryValue(record.Value) {
		fault = findBadText(reflect.ValueOf(record.Value))
	}
	if fault != nil && record.Value != nil {
		record.Value = nil
		record.Problems = append(slices.Clip(problems), registry.Problem{
			Severity: registry.Invalid, Field: strings.TrimPrefix(fault.path, "."), Value: fault.text,
			Reason: "not valid UTF-8, so the object is left out", Remedy: "correct the text in its registry",
		})
	}
	if len(record.Problems) > 0 {
		record.Problems = brief.Problems(escapeProblems(record.Problems), brief.MaxProblems)
	}
	return record, fault != nil || !slices.Equal(record.Problems, problems)
}

// isRegistryValue leaves out the values of custom resources, which were decoded from JSON and so hold only UTF-8.
func isRegistryValue(value registry.Value) bool {
	t := reflect.TypeOf(value)
	return t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() == refType.PkgPath()
}

func escapeProblems(problems []registry.Problem) []registry.Problem {
	escaped := make([]registry.Problem, len(problems))
	for i, p := range problems {
		p.Severity = registry.Severity(escape(string(p.Severity)))
		for _, text := range []*string{&p.Position, &p.Field, &p.Value, &p.Reason, &p.Remedy, &p.Hosts} {
			*text = escape(*text)
		}
		escaped[i] = p
	}
	return escaped
}

// escape writes text that is not UTF-8 as Go would, such as caf\xe9, so that two names stay two.
func escape(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// badText is a string that is not UTF-8, and where it was found.
type badText struct{ path, text string }

func checkText(text string) *badText {
	if utf8.ValidString(text) {
		return nil
	}
	return &badText{text: text}
}

func (b *badText) within(step string) *badText {
	b.path = step + b.path
	return b
}

var (
	refType     = reflect.TypeFor[registry.Ref]()
	addressType = reflect.TypeFor[netip.Addr]()
)

// findBadText goes by reflection, so that a field that is added to a value is checked too.
func findBadText(v reflect.Value) *badText {
	switch v.Kind() {
	case reflect.String:
		return checkText(v.String())
	case reflect.Pointer:
		return findBadText(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			if fault := findBadText(v.Index(i)); fault != nil {
				return fault.within("[" + strconv.Itoa(i) + "]")
			}
		}
	case reflect.Map:
		if labels, ok := v.Interface().(registry.Labels); ok { // values have no other maps, and a test says so
			return findBadLabel(labels)
		}
	case reflect.Struct:
		if v.Type() == addressType {
			return checkText(v.Interface().(netip.Addr).Zone())
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				if fault := findBadText(field); fault != nil {
					return fault.within("." + v.Type().Field(i).Name)
				}
			}
		}
	}
	return nil
}

// findBadLabel returns the fault with the lowest key, so that every replica reports the same one.
func findBadLabel(labels registry.Labels) (first *badText) {
	for key, value := range labels {
		fault := checkText(key)
		if fault == nil {
			fault = checkText(value)
		}
		if fault != nil && (first == nil || "."+key < first.path) {
			first = fault.within("." + key)
		}
	}
	return first
}
