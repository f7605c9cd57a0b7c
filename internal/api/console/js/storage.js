// What the browser remembers. Where storage is forbidden, nothing is remembered.

function shelf(area) {
  const attempt = (use) => {
    try {
      return use(window[area]);
    } catch {
      return null;
    }
  };
  return {
    get: (name) => attempt((storage) => storage.getItem(`dibs.${name}`)),
    set: (name, value) => attempt((storage) => storage.setItem(`dibs.${name}`, value)),
    remove: (name) => attempt((storage) => storage.removeItem(`dibs.${name}`)),
  };
}

export const device = shelf("localStorage");
export const tab = shelf("sessionStorage");
