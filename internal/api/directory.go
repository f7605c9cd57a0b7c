package api

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/people"
	"dibs/internal/view"
	"dibs/store"
)

// MaxSync is how long a request waits for a reading of the directory.
const MaxSync = 30 * time.Minute

const (
	memberListing     listing = "directory"
	departmentListing listing = "departments"
	tagListing        listing = "tags"
)

func (s *Server) directoryRoutes() {
	handle(s, on("GET /v1/directory/{app}/people", "search-people", readers(), "Find people by id or name"), s.searchPeople)
	handle(s, on("GET /v1/directory/{app}/departments", "search-departments", readers(), "Find departments by id or name"), s.searchDepartments)
	handle(s, on("GET /v1/directory/{app}/tags", "search-tags", readers(), "Find tags by id or name"), s.searchTags)

	sync := on("POST /v1/directory/{app}/sync", "sync-directory", admins(), "Read the directory from WeCom now")
	sync.Description = "It answers once a reading that began after the request is stored. Meanwhile /v1/status shows its progress."
	sync.gate = func(*http.Request) *gate { return s.waits }
	handle(s, sync, s.syncDirectory)
}

// AppPath names an app.
type AppPath struct {
	App string `path:"app" doc:"The NAME of an [apps.NAME] section."`
}

// find takes an app outside the scope for one that does not exist.
func (in AppPath) find(ctx context.Context) (card.Destination, error) {
	usable := callerOf(ctx).usable(card.App)
	if !slices.Contains(usable, in.App) {
		return "", huma.Error404NotFound(fmt.Sprintf("there is no such app; this client may use: %q", usable))
	}
	return card.App.Named(in.App), nil
}

type searchInput struct {
	AppPath
	Query string `query:"q" maxLength:"128" doc:"Any part of an id or a name, in any case. Left out, all are listed."`
	Paging
}

// search makes a page of the records that match. It passes over any number that
// do not, since a directory's size is bounded and an empty page would mislead.
func search[Stored, Shown any](ctx context.Context, s *Server, in *searchInput, l listing,
	records func(d store.Directory, after string) iter.Seq[Stored],
	idAndName func(Stored) (string, string), show func(store.Directory, Stored) Shown,
) (*body[view.Page[Shown]], error) {
	app, err := in.find(ctx)
	if err != nil {
		return nil, err
	}
	var page view.Page[Shown]
	query := strings.ToLower(strings.TrimSpace(in.Query))
	err = s.read(ctx, func(tx *store.Tx) error {
		if err := s.directories.Missing(tx, in.App); err != nil {
			return directoryProblem(err)
		}
		after, err := l.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		d := tx.Directory(app)
		matches := func(yield func(string, Stored) bool) {
			for record := range records(d, after) {
				id, name := idAndName(record)
				if (strings.Contains(strings.ToLower(id), query) || strings.Contains(strings.ToLower(name), query)) && !yield(id, record) {
					return
				}
			}
		}
		page = fill(tx, l, in.Limit, matches, func(record Stored) (Shown, bool) { return show(d, record), true })
		return nil
	})
	return answer(page, err)
}

func (s *Server) searchPeople(ctx context.Context, in *searchInput) (*body[view.Page[view.DirectoryPerson]], error) {
	return search(ctx, s, in, memberListing, store.Directory.Members,
		func(m store.Member) (string, string) { return m.ID, m.Name },
		func(d store.Directory, m store.Member) view.DirectoryPerson {
			return view.DirectoryPerson{User: m.ID, Name: m.Name, Active: m.Active, Departments: departmentRefs(d, m.Departments), Leader: m.Leader}
		})
}

func (s *Server) searchDepartments(ctx context.Context, in *searchInput) (*body[view.Page[view.Department]], error) {
	return search(ctx, s, in, departmentListing,
		func(d store.Directory, after string) iter.Seq[store.Department] {
			return past(after, d.Departments(), func(d store.Department) int64 { return d.ID })
		},
		func(d store.Department) (string, string) { return strconv.FormatInt(d.ID, 10), d.Name },
		func(_ store.Directory, d store.Department) view.Department {
			return view.Department{ID: d.ID, Name: d.Name, Parent: d.Parent, Leaders: view.List(d.Leaders)}
		})
}

func (s *Server) searchTags(ctx context.Context, in *searchInput) (*body[view.Page[view.Tag]], error) {
	return search(ctx, s, in, tagListing,
		func(d store.Directory, after string) iter.Seq[store.Tag] {
			return past(after, d.Tags(), func(t store.Tag) int64 { return t.ID })
		},
		func(t store.Tag) (string, string) { return strconv.FormatInt(t.ID, 10), t.Name },
		func(d store.Directory, t store.Tag) view.Tag {
			return view.Tag{ID: t.ID, Name: t.Name, People: len(t.Users), Departments: departmentRefs(d, t.Departments)}
		})
}

// past leaves out the records up to the id in after.
func past[T any](after string, records iter.Seq[T], id func(T) int64) iter.Seq[T] {
	last, _ := strconv.ParseInt(after, 10, 64) // 0 for the first page
	return func(yield func(T) bool) {
		for record := range records {
			if id(record) > last && !yield(record) {
				return
			}
		}
	}
}

func departmentRefs(d store.Directory, ids []int64) []view.DepartmentRef {
	return view.Map(ids, func(id int64) view.DepartmentRef {
		department, _ := d.Department(id)
		return view.DepartmentRef{ID: id, Name: department.Name}
	})
}

func (s *Server) syncDirectory(ctx context.Context, in *AppPath) (*body[view.Directory], error) {
	if _, err := in.find(ctx); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, MaxSync)
	defer cancel()
	go func() {
		select {
		case <-s.draining:
			cancel()
		case <-waiting.Done():
		}
	}()
	err := s.directories.Sync(waiting, in.App)
	if errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return nil, unavailable(retryLater, "the reading has not ended yet; `dibs status` shows how far it has got")
	}
	if problem, ok := errors.AsType[*people.Problem](err); ok && problem.Passing {
		return nil, unavailable(retryLater, problem.Error())
	} else if err != nil {
		return nil, directoryProblem(err)
	}
	var directory view.Directory
	err = s.cluster.Store().View(func(tx *store.Tx) error {
		directory = s.directoryOf(tx, in.App)
		return nil
	})
	return answer(directory, err)
}

func directoryProblem(err error) error {
	if problem, ok := errors.AsType[*people.Problem](err); ok {
		return huma.Error409Conflict(problem.Error())
	}
	return err
}

func (s *Server) directoryOf(tx *store.Tx, app string) view.Directory {
	status := s.directories.Status(tx, app)
	d := view.Directory{State: view.DirectoryRead, ReadAt: status.ReadAt, People: status.People, Departments: status.Departments, Tags: status.Tags}
	switch {
	case !status.On:
		d.State = view.DirectoryOff
	case status.ReadAt.IsZero():
		d.State = view.DirectoryNone
	}
	if status.Failure != nil {
		d.Problem = status.Failure.Error()
	} else if status.On && errors.Is(s.directories.Missing(tx, app), store.ErrFormat) {
		d.Problem = "it waits for `dibs member raise-format`"
	}
	return d
}

// apps describes the apps in the caller's scope, with the readings that nodes report.
func (s *Server) apps(ctx context.Context, tx *store.Tx, reports []cluster.Answer[view.Report]) []view.App {
	return view.Map(callerOf(ctx).usable(card.App), func(name string) view.App {
		state := s.appStates.State(tx, name)
		app := view.App{Name: name, Disabled: state.Disabled, Warned: state.Warned, DisableAt: view.TimeOf(state.DisableAt), Directory: s.directoryOf(tx, name)}
		for _, report := range reports {
			if progress, ok := report.Value.Readings[name]; ok {
				app.Directory.Reading = &progress
			}
		}
		return app
	})
}
