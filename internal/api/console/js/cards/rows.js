// A card's labelled rows, as fields of a form.

import { say } from "../preferences.js";

const MAX_ROWS = 6;

export function rowsField(form, rows) {
  return form.list(rows, "fields", {
    add: say("添加一行信息", "Add a row"), most: MAX_ROWS, blank: () => ({ name: "", value: "" }),
    row: (row, i) => [
      form.text(row, "name", say("名称", "Row's name"), { name: `fields[${i}].name`, required: true }),
      form.text(row, "value", say("内容", "Value"), { name: `fields[${i}].value` }),
    ],
  });
}
