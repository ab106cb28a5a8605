"use strict";

// The pairs [i, j] of equal lines that a difference keeps, ascending. The rarest lines anchor it,
// so that it stays quick when a pass rewrites everything.
function commonLines(before, after) {
  const pairs = [];
  const pending = [[0, before.length, 0, after.length]];
  while (pending.length > 0) {
    let [i, iEnd, j, jEnd] = pending.pop();
    while (i < iEnd && j < jEnd && before[i] === after[j]) pairs.push([i++, j++]);
    while (i < iEnd && j < jEnd && before[iEnd - 1] === after[jEnd - 1]) {
      pairs.push([--iEnd, --jEnd]);
    }
    const anchors = longestAscending(rarestMatches(before, i, iEnd, after, j, jEnd));
    for (const anchor of anchors) {
      pairs.push(anchor);
      pending.push([i, anchor[0], j, anchor[1]]);
      [i, j] = [anchor[0] + 1, anchor[1] + 1];
    }
    if (anchors.length > 0) pending.push([i, iEnd, j, jEnd]);
  }
  return pairs.sort((a, b) => a[0] - b[0]);
}

function placesOfLines(lines, begin, end) {
  const places = new Map();
  for (let i = begin; i < end; ++i) {
    if (!places.has(lines[i])) places.set(lines[i], []);
    places.get(lines[i]).push(i);
  }
  return places;
}

function rarestMatches(before, i, iEnd, after, j, jEnd) {
  const placesAfter = placesOfLines(after, j, jEnd);
  let matches = [];
  let rarest = Infinity;
  for (const [line, here] of placesOfLines(before, i, iEnd)) {
    const there = placesAfter.get(line);
    if (!there || here.length + there.length > rarest) continue;
    if (here.length + there.length < rarest) matches = [];
    rarest = here.length + there.length;
    here.slice(0, there.length).forEach((place, k) => matches.push([place, there[k]]));
  }
  return matches.sort((a, b) => a[0] - b[0]);
}

// The longest subsequence of `pairs` whose second members ascend.
function longestAscending(pairs) {
  const tails = [];
  for (const pair of pairs) {
    let [low, high] = [0, tails.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (tails[middle].pair[1] < pair[1]) low = middle + 1;
      else high = middle;
    }
    tails[low] = { pair, previous: tails[low - 1] };
  }
  const longest = [];
  for (let link = tails.at(-1); link; link = link.previous) longest.push(link.pair);
  return longest.reverse();
}

// Rows for a Listing: every line of both texts, with `kind` "same", "removed" or "added".
// A line that is only indented anew counts as the same.
function difference(before, after) {
  const trimmed = (lines) => lines.map((line) => line.trimStart());
  const pairs = commonLines(trimmed(before), trimmed(after));
  const rows = [];
  let [i, j] = [0, 0];
  for (const [iSame, jSame] of [...pairs, [before.length, after.length]]) {
    while (i < iSame) rows.push({ kind: "removed", text: before[i++] });
    while (j < jSame) rows.push({ kind: "added", text: after[j++], number: j });
    if (j < after.length) rows.push({ kind: "same", text: after[j++], number: j });
    ++i;
  }
  return rows;
}

// Puts each run of rows that is far from any change into a fold.
function foldUnchanged(rows) {
  const context = 3;
  const near = (k) =>
    rows.slice(Math.max(0, k - context), k + context + 1).some((row) => row.kind !== "same");
  const folded = [];
  rows.forEach((row, k) => {
    if (near(k)) folded.push(row);
    else if (folded.at(-1)?.rows) folded.at(-1).rows.push(row);
    else folded.push({ kind: "fold", text: "unchanged", rows: [row] });
  });
  return folded.flatMap((row) => (row.rows?.length <= context ? row.rows : row));
}
