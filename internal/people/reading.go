package people

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

// Past these sizes an app works without its directory.
const (
	MaxPeople      = 200_000
	MaxDepartments = 20_000
	MaxTags        = 3000
)

const (
	// maxIDBytes is twice what WeCom allows.
	maxIDBytes = 128
	// departuresChecked is how many of those whom the lists lack are asked for by id.
	departuresChecked = 20
	// peopleAStep is how many are fetched by id between two reports of progress.
	peopleAStep = 64
)

var (
	errEmpty    = errors.New("WeCom lists nobody")
	errTooLarge = fmt.Errorf("it has over %d people, %d departments or %d tags", MaxPeople, MaxDepartments, MaxTags)
	errDisabled = errors.New("the app is disabled; enable it in WeCom's admin console")
)

// reading is a directory as WeCom gives it, held in memory until it is whole.
type reading struct {
	client   *wecom.Client
	progress *progress

	granted     wecom.Range
	departments map[int64]store.Department
	// tagsAsked are the tags that were asked for, found or not.
	tagsAsked []int64
	inCycle   int64
	orphan    int64

	mu      sync.Mutex
	tags    map[int64]store.Tag
	members map[string]*store.Member // by card.UserKey
}

func newReading(client *wecom.Client, p *progress) *reading {
	return &reading{
		client: client, progress: p,
		departments: map[int64]store.Department{}, tags: map[int64]store.Tag{}, members: map[string]*store.Member{},
	}
}

// read starts from the app's range, since people who were granted singly or by a
// tag may be in no department that it can see. storedTags may be outside the range.
func (r *reading) read(ctx context.Context, storedTags []int64) (err error) {
	if r.granted, err = r.client.VisibleRange(ctx); err != nil {
		return err
	}
	if r.granted.Closed {
		return errDisabled
	}
	r.tagsAsked = sorted(slices.Concat(r.granted.Tags, storedTags))
	for _, step := range []func(context.Context) error{r.readTags, r.readDepartments, r.readMembers, r.readOthers} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if len(r.members) == 0 {
		return errEmpty
	}
	r.inCycle, r.orphan = cutCycles(r.departments, r.roots()), findOrphan(r.departments)
	for id, tag := range r.tags {
		r.tags[id] = withinRange(tag, func(id int64) bool { return r.departments[id].ID != 0 })
	}
	return nil
}

func (r *reading) readTags(ctx context.Context) error {
	if len(r.granted.Tags) > MaxTags {
		return errTooLarge
	}
	return each(ctx, r.progress, r.tagsAsked, func(ctx context.Context, id int64) error {
		tag, err := readTag(ctx, r.client, id)
		if err != nil {
			return unlessNotFound(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.tags[id] = tag
		return nil
	})
}

func readTag(ctx context.Context, client *wecom.Client, id int64) (store.Tag, error) {
	tag, err := client.Tag(ctx, id)
	return store.Tag{ID: id, Name: tag.Name, Users: sorted(tag.Users), Departments: sorted(tag.Departments)}, err
}

// withinRange leaves out a tag's hidden departments, lest they bring visible ones below them.
func withinRange(tag store.Tag, visible func(department int64) bool) store.Tag {
	tag.Departments = slices.DeleteFunc(tag.Departments, func(id int64) bool { return !visible(id) })
	return tag
}

// roots are the departments that the range names, itself or through a tag.
func (r *reading) roots() []int64 {
	roots := slices.Clone(r.granted.Departments)
	for _, id := range r.granted.Tags {
		roots = append(roots, r.tags[id].Departments...)
	}
	return sorted(roots)
}

func (r *reading) readDepartments(ctx context.Context) error {
	roots := r.roots()
	if len(roots) == 0 {
		return nil
	}
	// The list of all, which 0 asks for, should leave none of the roots to ask for.
	for _, root := range append([]int64{0}, roots...) {
		if r.departments[root].ID != 0 {
			continue
		}
		list, err := r.client.Departments(ctx, root)
		if unlessNotFound(err) != nil {
			return err
		}
		for _, d := range list {
			if d.ID > 0 {
				r.departments[d.ID] = store.Department{ID: d.ID, Name: d.Name, Parent: d.Parent, Leaders: sorted(d.Leaders)}
			}
		}
		if len(r.departments) > MaxDepartments {
			return errTooLarge
		}
		if err == nil && root != 0 && r.departments[root].ID == 0 {
			return fmt.Errorf("%w in department %d, not even the department", errEmpty, root)
		}
	}
	return nil
}

func (r *reading) readMembers(ctx context.Context) error {
	return each(ctx, r.progress, slices.Sorted(maps.Keys(r.departments)), func(ctx context.Context, id int64) error {
		members, err := r.client.Members(ctx, id)
		if err != nil {
			return fmt.Errorf("department %d: %w", id, err)
		}
		return r.add(members, id)
	})
}

// readOthers fetches, one by one, those in range who are in no visible department.
func (r *reading) readOthers(ctx context.Context) error {
	others := slices.Clone(r.granted.Users)
	for _, tag := range r.tags {
		others = append(others, tag.Users...)
	}
	others = slices.DeleteFunc(sorted(others), r.has)
	if len(r.members)+len(others) > MaxPeople {
		return errTooLarge
	}
	r.progress.total.Add(int64(len(others)))
	for some := range slices.Chunk(others, peopleAStep) {
		members, err := r.client.MembersByID(ctx, some)
		if err == nil {
			err = r.add(members, 0)
		}
		if err != nil {
			return err
		}
		r.progress.done.Add(int64(len(some)))
	}
	return nil
}

func (r *reading) has(user string) bool { return r.members[card.UserKey(user)] != nil }

// add takes the members of a department, or of none if that is 0.
func (r *reading) add(members []wecom.Member, listedIn int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range members {
		if m.ID == "" || len(m.ID) > maxIDBytes {
			continue
		}
		// WeCom promises no order, and another must not pass for a change.
		departments := append(m.Departments, listedIn)
		if earlier := r.members[card.UserKey(m.ID)]; earlier != nil {
			departments = append(departments, earlier.Departments...)
		}
		departments = slices.DeleteFunc(sorted(departments), func(id int64) bool { return r.departments[id].ID == 0 })
		if main := slices.Index(departments, m.MainDepartment); main > 0 {
			departments = slices.Insert(slices.Delete(departments, main, main+1), 0, m.MainDepartment)
		}
		r.members[card.UserKey(m.ID)] = &store.Member{ID: m.ID, Name: m.Name, Active: m.Status == wecom.Active, Departments: departments, Leader: m.Leader}
	}
	if len(r.members) > MaxPeople {
		return errTooLarge
	}
	return nil
}

// confirm makes sure that those whom the lists lack have gone. Someone who moves
// during a reading can be in no list, and a list can come back short.
func (r *reading) confirm(ctx context.Context, missing []string) error {
	var sample []string
	checked := min(len(missing), departuresChecked)
	for i := range checked {
		sample = append(sample, missing[i*len(missing)/checked])
	}
	present, err := r.client.MembersByID(ctx, sample)
	if err != nil {
		return err
	}
	present = slices.DeleteFunc(present, func(m wecom.Member) bool { return m.Status != wecom.Active })
	if len(present) >= len(r.members) || len(missing) > checked && 2*len(present) > checked {
		return fmt.Errorf("WeCom's lists lack %d people, yet it still has %d of the %d that it was asked about", len(missing), len(present), checked)
	}
	// "Not found" above may have meant that WeCom has begun to refuse everything.
	granted, err := r.client.VisibleRange(ctx)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(inOrder(granted), inOrder(r.granted)) {
		return errors.New("the app's visible range changed during the reading")
	}
	return r.add(present, 0)
}

func inOrder(r wecom.Range) wecom.Range {
	r.Users, r.Departments, r.Tags = sorted(r.Users), sorted(r.Departments), sorted(r.Tags)
	return r
}

// each makes a call for each id, several at once, until one fails.
func each(ctx context.Context, p *progress, ids []int64, call func(context.Context, int64) error) error {
	p.total.Add(int64(len(ids)))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(wecom.ConcurrentReads)
	for _, id := range ids {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			defer p.done.Add(1)
			return call(ctx, id)
		})
	}
	return group.Wait()
}

// sorted returns each item once, and in order.
func sorted[T int64 | string](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func unlessNotFound(err error) error {
	if wecom.ClassOf(err) == wecom.NotFound {
		return nil
	}
	return err
}
