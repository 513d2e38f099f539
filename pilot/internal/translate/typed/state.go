package typed

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	celv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/formatter/cel/v3"
)

// SetFilterState is the name of the network filter that takes a [FilterState].
const SetFilterState = "envoy.filters.network.set_filter_state"

// FilterState sets a key of a connection's filter state to what a format string yields.
func FilterState(key, format string) *statev3.FilterStateValue {
	return &statev3.FilterStateValue{
		Key:   &statev3.FilterStateValue_ObjectKey{ObjectKey: key},
		Value: &statev3.FilterStateValue_FormatString{FormatString: TextFormat(format)},
	}
}

// WithCELStrings lets the CEL in a value convert, join and edit strings, which Envoy forbids by default.
func WithCELStrings(value *statev3.FilterStateValue) *statev3.FilterStateValue {
	value.GetFormatString().Formatters = celStrings
	return value
}

var celStrings = []*corev3.TypedExtensionConfig{{Name: "envoy.formatter.cel", TypedConfig: Any(&celv3.Cel{
	CelConfig: &corev3.CelExpressionConfig{EnableStringConversion: true, EnableStringConcat: true, EnableStringFunctions: true},
})}}

// TextFormat returns a format string, in which Envoy expands its %OPERATORS%.
func TextFormat(text string) *corev3.SubstitutionFormatString {
	return &corev3.SubstitutionFormatString{Format: &corev3.SubstitutionFormatString_TextFormatSource{
		TextFormatSource: &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: text}},
	}}
}
