package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

const (
	backupType = "application/octet-stream"
	// backupPatience ends a backup that is not being read, since it keeps the journal
	// from reclaiming space.
	backupPatience = time.Minute
)

func backupOperation() huma.Operation {
	o := operation(http.MethodGet, "/backup", "backup", "Download all that was confirmed before the request")
	o.Responses = map[string]*huma.Response{"200": {Description: "The backup.", Content: map[string]*huma.MediaType{backupType: {}}}}
	return o
}

func (a *Admin) backup(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	c, err := a.begin(ctx)
	if !c.who.IsAdmin() {
		return nil, huma.Error403Forbidden("backups are for users with admin: true")
	}
	if err != nil {
		return nil, withStatus(err)
	}
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		_, w := humago.Unwrap(stream)
		w.Header().Set("Content-Type", backupType)
		out := &impatientWriter{ResponseWriter: w}
		if err := c.Journal.Backup(out); err != nil && out.begun {
			panic(http.ErrAbortHandler) // Only a broken response can take back the status.
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}}, nil
}

type impatientWriter struct {
	http.ResponseWriter

	begun bool
}

func (w *impatientWriter) Write(data []byte) (int, error) {
	w.begun = true
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupPatience)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}
