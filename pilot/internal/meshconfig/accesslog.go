package meshconfig

import (
	"path"
	"slices"
	"strings"

	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/logformat"
)

func (b *builder) accessLog(m *mesh.MeshConfig) {
	b.AccessLogFile, b.AccessLogFormat = m.GetAccessLogFile(), m.GetAccessLogFormat()
	if b.AccessLogFile != "" {
		b.checkLogPath("accessLogFile", b.AccessLogFile)
	}
	check := logformat.CheckText
	switch encoding := m.GetAccessLogEncoding(); encoding {
	case mesh.MeshConfig_TEXT:
	case mesh.MeshConfig_JSON:
		b.AccessLogEncoding, check = EncodingJSON, logformat.CheckJSON
	default:
		b.invalid("accessLogEncoding", encoding.String(), "not a value of this field", "write TEXT or JSON")
	}
	b.checkFormat("accessLogFormat", b.AccessLogFormat, check)
	if b.AccessLogFile != "" {
		b.AccessLog = &Provider{Field: "accessLogFile", FileLog: b.ownLog(b.AccessLogFile)}
	}
}

func (b *builder) checkFormat(field, format string, check func(string) *logformat.Fault) {
	if format == "" {
		return
	}
	if fault := check(format); fault != nil {
		b.invalid(field, "", fault.Reason, fault.Remedy)
	}
}

func (b *builder) checkLogPath(field, file string) {
	if !canNameAFile(file) {
		b.invalid(field, file, "not a path that a file can have", "write /dev/stdout, or a file in a folder that every proxy can write to")
	}
}

// canNameAFile is all that can be checked here: whether a proxy can open the file depends on its pod.
func canNameAFile(file string) bool {
	const maxPath, maxName = 4095, 255 // Linux's
	_, name := path.Split(file)
	return len(file) <= maxPath && !strings.ContainsRune(file, 0) && name != "" && name != "." && name != ".." &&
		!slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool { return len(part) > maxName })
}
