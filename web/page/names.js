// Shortens long names by leaving out the words that do least to tell them apart.

const wordsOf = (name) => name.match(/(\d+|[^\d./_:]{1,16})[./_:]*|[./_:]+/gu) ?? [];
const newBranch = () => ({ names: 0, next: new Map() });

export class Abbreviator {
  /** A tree of words: the names that begin alike share a path. */
  #root = newBranch();

  constructor(names) {
    for (const name of names) {
      for (const branch of this.#path(wordsOf(name))) branch.names += 1;
    }
  }

  shorten(name, room) {
    const words = wordsOf(name);
    const path = this.#path(words);
    // Of the names that agree up to a word, the share that have it too.
    const share = (at) => path[at + 1].names / path[at].names;
    // Numbers are short, and mostly what a reader looks for.
    const isNumber = (at) => share(at) < 1 && /^\d/.test(words[at]);
    const order = [...words.keys()].sort(
      (a, b) => isNumber(a) - isNumber(b) || share(b) - share(a),
    );
    const joined = () => words.join("").replace(/…+/g, "…");
    for (const at of order.slice(0, -1)) {
      if (joined().length > room) words[at] = "…";
    }
    return joined();
  }

  #path(words) {
    const path = [this.#root];
    for (const word of words) {
      const { next } = path.at(-1);
      if (!next.has(word)) next.set(word, newBranch());
      path.push(next.get(word));
    }
    return path;
  }
}
