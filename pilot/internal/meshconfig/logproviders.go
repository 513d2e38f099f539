package meshconfig

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"
	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/logformat"
)

const standardOutput = "/dev/stdout"

// A FileLog is an access log that a proxy writes itself.
type FileLog struct {
	Path      string
	Format    string // empty for the default; a JSON object under EncodingJSON
	Encoding  Encoding
	OmitEmpty bool
}

// An OTelLog is an access log that is sent over OTLP.
type OTelLog struct {
	Name       string
	Body       string // a text format; empty for the default
	Attributes []Pair // whose values are text formats
}

// A Pair is a header or an attribute.
type Pair struct{ Name, Value string }

func (c *Config) ownLog(path string) *FileLog {
	return &FileLog{Path: path, Format: c.AccessLogFormat, Encoding: c.AccessLogEncoding}
}

func (b *builder) fileLog(path string, written *mesh.MeshConfig_ExtensionProvider_EnvoyFileAccessLogProvider) *FileLog {
	log := &FileLog{Path: cmp.Or(written.GetPath(), standardOutput), Format: written.GetLogFormat().GetText(), OmitEmpty: written.GetOmitEmptyValues()}
	b.checkLogPath(path+".path", log.Path)
	b.checkFormat(path+".logFormat.text", log.Format, logformat.CheckText)
	if labels := written.GetLogFormat().GetLabels(); labels != nil {
		log.Encoding = EncodingJSON
		if len(labels.GetFields()) > 0 {
			object, _ := json.Marshal(labels.AsMap()) // it came from JSON; unlike protojson, this gives stable bytes
			log.Format = string(object)
			b.checkFormat(path+".logFormat.labels", log.Format, logformat.CheckJSON)
		}
	}
	return log
}

func (b *builder) otelLog(path string, written *mesh.MeshConfig_ExtensionProvider_EnvoyOpenTelemetryLogProvider) (*OTelLog, ProviderService) {
	log := &OTelLog{Name: cmp.Or(written.GetLogName(), "otel_envoy_accesslog"), Body: written.GetLogFormat().GetText()}
	b.checkFormat(path+".logFormat.text", log.Body, logformat.CheckText)
	labels := written.GetLogFormat().GetLabels().GetFields()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		field, format := path+".logFormat.labels."+name, labels[name].GetStringValue()
		if _, isText := labels[name].GetKind().(*structpb.Value_StringValue); !isText {
			b.invalid(field, "", "must be a string", "quote it")
		}
		b.checkFormat(field, format, logformat.CheckText)
		log.Attributes = append(log.Attributes, Pair{name, format})
	}
	return log, b.providerService(path, written.GetService(), written.GetPort(), true)
}
