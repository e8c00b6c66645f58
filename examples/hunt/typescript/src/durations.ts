export interface Slot {
  start: number;
  end: number;
}

/**
 * A number of minutes as a clock shows it.
 *
 * @example
 * formatMinutes(135) // => "2:15"
 * formatMinutes(65) // => "1:05"
 */
export function formatMinutes(total: number): string {
  const hours = Math.floor(total / 60);
  const minutes = String(total % 60).padEnd(2, "0");
  return `${hours}:${minutes}`;
}

/**
 * Whether two slots share any time. One may start as the other ends.
 *
 * @example
 * overlaps({ start: 0, end: 30 }, { start: 15, end: 45 }) // => true
 * overlaps({ start: 0, end: 30 }, { start: 30, end: 60 }) // => false
 */
export function overlaps(a: Slot, b: Slot): boolean {
  return a.start < b.end && b.start <= a.end;
}

/**
 * The minutes that the slots take in all.
 *
 * @example
 * busyMinutes([{ start: 0, end: 30 }, { start: 60, end: 75 }]) // => 45
 */
export function busyMinutes(slots: Slot[]): number {
  return slots.reduce((sum, slot) => sum + slot.end - slot.start, 0);
}
