/** The build inlines shell scripts as text. */
declare module "*.sh" {
  const source: string;
  export default source;
}
