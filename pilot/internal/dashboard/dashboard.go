// Package dashboard serves a read-only page about a mesh. The page is plain files with no build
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

// Handler serves the page to loopback, with the answers of the inspector that is current at each request.
func Handler(inspector func() inspect.Inspector) http.Handler {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	files := http.FileServerFS(page)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+debugapi.Prefix, func(w http.ResponseWriter, r *http.Request) { debugapi.Handler(inspector()).ServeHTTP(w, r) })
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		// Trusted types make the browser refuse any string as markup, whatever the script does.
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'; require-trusted-types-for 'script'")
		files.ServeHTTP(w, r)
	})
	return debugapi.LoopbackOnly(mux)
}
