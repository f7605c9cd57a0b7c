package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dibs/cluster"
	"dibs/internal/view"
	"dibs/store"
)

const (
	// memberTimeout bounds a change of members, leader or format.
	memberTimeout = 30 * time.Second
	// hashTimeout lets every member read a store of several gigabytes.
	hashTimeout = 10 * time.Minute
	backupType  = "application/octet-stream"
)

// operatorRoutes use PUT and DELETE: each names the state that is wanted, and
// none passes through the store, where an Idempotency-Key is kept.
func (s *Server) operatorRoutes() {
	handle(s, on("GET /v1/members", "list-members", readers(), "List the nodes"),
		func(ctx context.Context, _ *struct{}) (*body[view.Members], error) {
			return answer(s.members(ctx), nil)
		})
	handle(s, on("PUT /v1/members/{member}", "add-member", owners(), "Add a running node"),
		func(ctx context.Context, in *addressPath) (*body[view.Members], error) {
			return s.changeMembers(ctx, "added a member", s.cluster.Membership.Add, in.Address)
		})
	handle(s, on("DELETE /v1/members/{member}", "remove-member", owners(), "Remove a node"),
		func(ctx context.Context, in *memberPath) (*body[view.Members], error) {
			left, err := s.changeMembers(ctx, "removed a member", s.cluster.Membership.Remove, in.Name)
			if err == nil { // A node always lists itself, even once it has been removed.
				left.Body.Members = slices.DeleteFunc(left.Body.Members, func(m view.Member) bool { return m.Name == in.Name })
			}
			return left, err
		})
	handle(s, on("PUT /v1/leader", "transfer-leadership", owners(), "Make another node the leader"),
		func(ctx context.Context, in *body[*view.Leader]) (*body[view.Members], error) {
			return s.changeMembers(ctx, "moved the lead", s.cluster.Membership.TransferLeadership, orZero(in.Body).Name)
		})
	handle(s, on("PUT /v1/format", "raise-format", owners(), "Move to this release's stored format, if every node supports it"), s.raiseFormat)
	handle(s, on("PUT /v1/purge", "purge", owners(), "Remove ended cards now, for up to 10 seconds a request"), s.purge)

	transfer := func(pattern, id, summary string) route {
		r := on(pattern, id, owners(), summary)
		r.gate = func(*http.Request) *gate { return s.transfers }
		return r
	}
	file := map[string]*huma.MediaType{backupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	handle(s, transfer("GET /v1/hash", "get-hashes", "Digest the logical contents of every node"), s.getHashes)

	backup := transfer("GET /v1/backup", "take-backup", "Download a backup")
	backup.Responses = map[string]*huma.Response{"200": {Description: "The file. A failure part-way cuts the connection.", Content: file}}
	handle(s, backup, s.takeBackup)

	restore := transfer("PUT /v1/restore", "restore", "Replace the cluster's contents with a backup")
	restore.Description = "The file, of any size, is verified first. Afterwards every destination is paused."
	restore.RequestBody = &huma.RequestBody{Required: true, Content: file}
	handle(s, restore, s.restore)
}

type addressPath struct {
	Address string `path:"member" example:"10.0.0.4:8472" doc:"The node's peer address."`
}

type memberPath struct {
	Name string `path:"member" doc:"The node's name."`
}

func (s *Server) changeMembers(ctx context.Context, did string, change func(context.Context, string) error, member string) (*body[view.Members], error) {
	bounded, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	if err := change(bounded, member); err != nil {
		return nil, err
	}
	s.log.Info("an operator "+did, "member", member, "client", callerOf(ctx).name)
	return answer(s.members(ctx), nil)
}

func (s *Server) raiseFormat(ctx context.Context, _ *struct{}) (*body[view.Format], error) {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	format, err := s.cluster.Membership.RaiseFormat(ctx)
	return answer(view.Format{Format: format}, err)
}

func (s *Server) getHashes(ctx context.Context, _ *struct{}) (*body[view.Hashes], error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	return answer(view.Hashes{Members: view.Map(s.cluster.Hashes(ctx), func(a cluster.Answer[cluster.Hash]) view.Hash {
		if a.Err != nil {
			return view.Hash{Name: a.Member, Error: a.Err.Error()}
		}
		return view.Hash{Name: a.Member, Index: a.Value.Index, Hash: a.Value.Sum}
	})}, nil)
}

func (s *Server) takeBackup(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		out := &download{ctx: hctx}
		_, err := s.cluster.Backups.Take(ctx, out)
		switch {
		case err == nil:
			s.log.Info("an operator took a backup", "client", callerOf(ctx).name)
		case out.begun:
			s.log.Warn("a backup was cut short", "error", err)
			panic(http.ErrAbortHandler) // a clean end would pass for a whole file
		default:
			_, w := humago.Unwrap(hctx)
			writeProblem(w, s.problem(ctx, hctx.Operation(), err))
		}
	}}, nil
}

// download holds back its status until there is something to send.
type download struct {
	ctx   huma.Context
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.ctx.SetHeader("Content-Type", backupType)
		d.ctx.SetHeader("X-Accel-Buffering", "no")
		d.ctx.SetStatus(http.StatusOK)
	}
	return d.ctx.BodyWriter().Write(p)
}

type restoreInput struct {
	Force    bool `query:"force" doc:"Replace a cluster that holds cards."`
	KeepOpen bool `query:"keep_open" doc:"Leave unfinished cards as they are, although they may have been decided since the backup."`
	file     io.Reader
}

// Resolve takes the body as a stream, which huma would otherwise read whole.
func (in *restoreInput) Resolve(ctx huma.Context) []error {
	in.file = upload{ctx}
	return nil
}

// upload may take any time, so long as it keeps moving.
type upload struct{ ctx huma.Context }

func (u upload) Read(p []byte) (int, error) {
	_ = u.ctx.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := u.ctx.BodyReader().Read(p)
	if err == io.EOF {
		// A deadline left standing would cancel the request while the restore runs.
		_ = u.ctx.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (s *Server) restore(ctx context.Context, in *restoreInput) (*body[view.Restored], error) {
	c := callerOf(ctx)
	restored, err := s.cluster.Backups.Restore(ctx, in.file, cluster.RestoreOptions{
		Force:  in.Force,
		Rewind: store.Rewind{Now: time.Now(), KeepOpen: in.KeepOpen, Destinations: c.setup.Destinations},
	})
	if err != nil {
		return nil, err
	}
	s.log.Warn("an operator restored a backup", "taken", restored.Backup.Taken, "cancelled", restored.Cancelled, "client", c.name)
	return answer(view.Restored{Backup: BackupInfoOf(restored.Backup), Cancelled: restored.Cancelled, OtherCluster: restored.OtherCluster}, nil)
}

// BackupInfoOf returns the public form of a verified backup's description.
func BackupInfoOf(b cluster.BackupInfo) view.BackupInfo {
	return view.BackupInfo{
		TakenAt: b.Taken.UTC(), Node: b.Node, Cluster: b.Cluster, Version: b.Version, Format: b.Format, Index: b.Index, Unconfirmed: b.Unconfirmed,
		Hash: b.Hash, Cards: cardCounts(b.Summary), WaitingJobs: b.Summary.WaitingJobs, DeadJobs: b.Summary.DeadJobs,
	}
}
