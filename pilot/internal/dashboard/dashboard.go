// Package dashboard serves a read-only page about a mesh. The page is three files with no build
// step, loads nothing from elsewhere, and gets its data from the debug API beside it.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/debugapi"
)

//go:embed page
var embedded embed.FS

// Handler serves the page to loopback.
func Handler(inspector inspect.Inspector) http.Handler {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	files := http.FileServerFS(page)
	mux := http.NewServeMux()
	mux.Handle("GET "+debugapi.Prefix, debugapi.Handler(inspector))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		// Trusted types make the browser refuse any string as markup, whatever the script does.
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'; require-trusted-types-for 'script'")
		files.ServeHTTP(w, r)
	})
	return debugapi.LoopbackOnly(mux)
}
