package wecom

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// Range is what an administrator has made visible to an app. A department
// brings those below it, and a tag brings its users and departments.
type Range struct {
	Users       []string
	Departments []int64
	Tags        []int64
	// Closed reports that the app is disabled.
	Closed bool
}

// Department is a node of the company's tree.
type Department struct {
	ID int64 `json:"id"`
	// Parent may be out of range, and is 0 for the root.
	Parent int64  `json:"parentid"`
	Name   string `json:"name"`
	// Leaders leaves out those who are out of range.
	Leaders []string `json:"department_leader"`
}

// Tag is the part of a tag that is in range.
type Tag struct {
	Name        string
	Users       []string
	Departments []int64
}

type userList []struct {
	ID string `json:"userid"`
}

func (l userList) ids() (ids []string) {
	for _, user := range l {
		ids = append(ids, user.ID)
	}
	return ids
}

// VisibleRange returns the app's range, from which a reading starts.
func (c *Client) VisibleRange(ctx context.Context) (Range, error) {
	var response struct {
		Users struct {
			List userList `json:"user"`
		} `json:"allow_userinfos"`
		Departments struct {
			IDs []int64 `json:"partyid"`
		} `json:"allow_partys"`
		Tags struct {
			IDs []int64 `json:"tagid"`
		} `json:"allow_tags"`
		Closed int `json:"close"`
	}
	if err := c.read(ctx, "agent/get", byID("agentid", c.settings.AgentID), c.quota.departments, &response); err != nil {
		return Range{}, err
	}
	return Range{response.Users.List.ids(), response.Departments.IDs, response.Tags.IDs, response.Closed == 1}, nil
}

// Departments returns root and all below it or, if root is 0, every department
// in range. They come in no order, and need not form a tree.
func (c *Client) Departments(ctx context.Context, root int64) ([]Department, error) {
	var query url.Values
	if root != 0 {
		query = byID("id", root)
	}
	var response struct {
		Departments []Department `json:"department"`
	}
	// WeCom calls this one slow, and prefers a call for each department. That is
	// thousands of calls, so it is kept for when this one does not finish.
	err := c.read(ctx, "department/list", query, c.quota.departments, &response)
	if class := ClassOf(err); ctx.Err() == nil && (class == Retry || class == Gateway || CodeOf(err) == codeTooLarge) {
		response.Departments, err = c.departmentsOneByOne(ctx, query)
	}
	if err != nil {
		return nil, err
	}
	for i, d := range response.Departments {
		response.Departments[i].Name = cleanName(d.Name)
	}
	return response.Departments, nil
}

func (c *Client) departmentsOneByOne(ctx context.Context, query url.Values) ([]Department, error) {
	var list struct {
		Departments []Department `json:"department_id"`
	}
	if err := c.read(ctx, "department/simplelist", query, c.quota.departments, &list); err != nil {
		return nil, err
	}
	return readEach(ctx, list.Departments, func(ctx context.Context, listed Department) (Department, error) {
		var response struct {
			Department Department `json:"department"`
		}
		err := c.read(ctx, "department/get", byID("id", listed.ID), c.quota.departments, &response)
		return response.Department, err
	})
}

// Tag returns any tag of the company, in range or not.
func (c *Client) Tag(ctx context.Context, id int64) (Tag, error) {
	var response struct {
		Name        string   `json:"tagname"`
		Users       userList `json:"userlist"`
		Departments []int64  `json:"partylist"`
	}
	if err := c.read(ctx, "tag/get", byID("tagid", id), c.quota.tags, &response); err != nil {
		return Tag{}, err
	}
	return Tag{cleanName(response.Name), response.Users.ids(), response.Departments}, nil
}

// read makes one call of a reading of the directory.
func (c *Client) read(ctx context.Context, path string, query url.Values, limit *rate.Limiter, response any) error {
	return c.call(ctx, request{path: path, query: query, purpose: forReading, limit: limit, readsDirectory: true}, response)
}

// readEach reads the details of a list's entries. It leaves out any that has
// gone since the list was made, and fails as a whole for any other error.
func readEach[Entry, Detail any](ctx context.Context, list []Entry, read func(context.Context, Entry) (Detail, error)) ([]Detail, error) {
	details, found := make([]Detail, len(list)), make([]bool, len(list))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ConcurrentReads)
	for i, entry := range list {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			details[i], err = read(ctx, entry)
			if found[i] = err == nil; ClassOf(err) == NotFound {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	kept := details[:0]
	for i, detail := range details {
		if found[i] {
			kept = append(kept, detail)
		}
	}
	return kept, nil
}

func byID(parameter string, id int64) url.Values {
	return url.Values{parameter: {strconv.FormatInt(id, 10)}}
}

// cleanName makes a name from the directory fit to show on one line.
func cleanName(name string) string {
	const longest = 64
	return cut(strings.Join(strings.Fields(clean(name)), " "), longest)
}
